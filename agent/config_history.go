package agent

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/shoal-fleet/shoal/internal/filter"
)

func (c *Config) readHistoryMemory() error {
	var size byteSize
	if number, isShare := strings.CutSuffix(strings.TrimSpace(c.historyMemory), "%"); isShare {
		percent, _ := strconv.ParseUint(strings.TrimSpace(number), 10, 16) // 0 is refused below
		c.cache.HistoryShare = float64(percent) / 100
	} else if size.Set(c.historyMemory) == nil && size >= 64<<10 {
		c.cache.HistoryBytes = int64(size)
	}
	if c.cache.HistoryShare == 0 && c.cache.HistoryBytes == 0 {
		return fmt.Errorf(
			"--history-memory is %q; give a share such as 50%%, or a size of at least 64Ki; --history-window 0 turns history off",
			c.historyMemory)
	}
	return nil
}

// longDuration is a flag that also takes days.
type longDuration time.Duration

func (d *longDuration) Type() string { return "duration" }

func (d *longDuration) String() string {
	if days := time.Duration(*d) / (24 * time.Hour); days > 1 && time.Duration(*d) == days*24*time.Hour {
		return fmt.Sprintf("%dd", days)
	}
	return time.Duration(*d).String()
}

func (d *longDuration) Set(text string) error {
	now := time.Now()
	then, err := filter.Time("", text, now)
	if err != nil || then.IsZero() || strings.Contains(text, ":") {
		return errors.New("it is not a duration like 12h or 30d")
	}
	*d = longDuration(now.Sub(then))
	return nil
}
