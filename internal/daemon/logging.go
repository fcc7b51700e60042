package daemon

import (
	"fmt"
	"strings"

	"github.com/go-logr/logr/funcr"
	"github.com/sirupsen/logrus"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
)

type logFlags struct{ level, format string }

func (l *logFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&l.level, "log-level", "info", "The least level to log: debug, info, warn or error")
	flags.StringVar(&l.format, "log-format", "text", "The form of log lines: text or json")
}

func (l *logFlags) build() (*logrus.Logger, error) {
	log := logrus.New()
	level, err := logrus.ParseLevel(l.level)
	if err != nil {
		return nil, fmt.Errorf("--log-level %q is not a level; use debug, info, warn or error", l.level)
	}
	log.SetLevel(level)
	switch strings.ToLower(l.format) {
	case "text":
		// With colours, logrus prints messages unquoted, and so would pass on escape sequences.
		log.SetFormatter(&logrus.TextFormatter{DisableColors: true, FullTimestamp: true})
	case "json":
		log.SetFormatter(&logrus.JSONFormatter{})
	default:
		return nil, fmt.Errorf("--log-format %q is not a format; use text or json", l.format)
	}
	// Shoal reports the failures that matter itself, so client-go's account is detail.
	klog.SetLogger(funcr.New(func(_, line string) { log.WithField("source", "client-go").Debug(line) }, funcr.Options{}))
	return log, nil
}
