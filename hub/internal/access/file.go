package access

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/shoal-fleet/shoal/internal/textfile"
)

const reloadInterval = time.Second

// accessFile is read again when it is used, at most once in reloadInterval.
type accessFile struct {
	path    string
	log     logrus.FieldLogger
	now     func() time.Time
	current atomic.Pointer[policy]

	reloading sync.Mutex
	readAt    atomic.Pointer[time.Time]
	text      string
	problem   string
}

func openAccessFile(path string, log logrus.FieldLogger, now func() time.Time) (*accessFile, error) {
	f := &accessFile{path: path, log: log, now: now}
	_, err := f.load()
	return f, err
}

func (f *accessFile) due() bool { return f.now().Sub(*f.readAt.Load()) >= reloadInterval }

func (f *accessFile) policy() *policy {
	if f.due() {
		f.reload()
	}
	return f.current.Load()
}

func (f *accessFile) reload() {
	f.reloading.Lock()
	defer f.reloading.Unlock()
	if !f.due() {
		return
	}
	changed, err := f.load()
	if err != nil {
		if f.problem != err.Error() {
			f.problem = err.Error()
			f.log.WithError(err).Error("The last good access file stays in force until this is fixed")
		}
		return
	}
	f.problem = ""
	if changed {
		f.log.WithField("file", f.path).Info("Reloaded the access file")
	}
}

func (f *accessFile) load() (changed bool, err error) {
	started := f.now()
	defer f.readAt.Store(&started)
	text, err := textfile.Read(f.path)
	if err != nil {
		return false, fmt.Errorf("access file: %w", err)
	}
	if f.current.Load() != nil && string(text) == f.text {
		return false, nil
	}
	p, err := parsePolicy(text)
	if err != nil {
		return false, fmt.Errorf("access file %s: %w", f.path, err)
	}
	f.text = string(text)
	f.current.Store(p)
	return true, nil
}
