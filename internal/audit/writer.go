package audit

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"syscall"
	"time"
)

// flushDelay is how long an event waits in memory for others to join it.
const flushDelay = 250 * time.Millisecond

// Writer records one launch. Between events it holds no file and runs no goroutine.
type Writer struct {
	log    Log
	launch Launch

	mu      sync.Mutex // never held across a system call that touches the disk
	tallies tallies
	timer   *time.Timer // nil when no flush is due
	ended   bool

	disk    sync.Mutex
	sealer  *sealer
	backlog []Entry // taken from tallies, but not yet written
}

// Begin records that a launch is about to start. After an error it must not.
func (l Log) Begin(launch Launch) (*Writer, error) {
	s, err := l.begin(Launches, launch.entry(Started))
	if err != nil {
		return nil, err
	}
	return &Writer{log: l, launch: launch, sealer: s}, nil
}

// Refuse records a launch that was stopped before Begin, with as much as is known of it.
func (l Log) Refuse(launch Launch, cause error) error {
	e := launch.entry(Refused)
	e.Detail = launch.explain(cause)
	_, err := l.begin(Launches, e)
	return err
}

// Note records a change that a command made outside any launch.
func (l Log) Note(c Change) error {
	_, err := l.begin(Activity, Entry{Time: time.Now(), Kind: c.Kind, Outcome: Done, Project: c.Project, Subject: c.Subject, Detail: c.Detail, Identity: c.Identity})
	return err
}

// Record takes an event from any goroutine, and never waits for the disk. After End it does nothing.
func (w *Writer) Record(e Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.ended {
		w.tallies.add(e, time.Now())
		w.schedule()
	}
}

// schedule needs mu.
func (w *Writer) schedule() {
	if w.timer == nil {
		w.timer = time.AfterFunc(flushDelay, w.flushDue)
	}
}

// flushDue goes on trying while the journal cannot be written. Meanwhile events
// are only counted, so memory stays bounded. End reports a failure that lasts.
func (w *Writer) flushDue() {
	w.disk.Lock()
	defer w.disk.Unlock()
	err := w.flush(false)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer = nil; !w.ended && (err != nil || len(w.tallies.waiting) > 0) {
		w.schedule()
	}
}

// flush needs disk.
func (w *Writer) flush(all bool) error {
	if all || len(w.backlog) == 0 {
		w.mu.Lock()
		for _, e := range w.tallies.take(time.Now(), all) {
			e.Project = w.launch.Project
			w.backlog = append(w.backlog, e)
		}
		w.mu.Unlock()
	}
	for len(w.backlog) > 0 {
		batch := w.backlog[:min(len(w.backlog), maxBatch)]
		if err := w.log.append(Activity, w.sealer, batch...); err != nil {
			return err
		}
		w.backlog = w.backlog[len(batch):]
	}
	w.backlog = nil
	return nil
}

// End writes what is waiting, and how the launch ended: by failure if cordon
// ended it or could not start it, otherwise with the command's status. Only the
// first call counts.
func (w *Writer) End(status syscall.WaitStatus, failure error) error {
	w.mu.Lock()
	again := w.ended
	w.ended = true
	w.mu.Unlock()
	if again {
		return nil
	}
	w.disk.Lock()
	defer w.disk.Unlock()
	ending := w.launch.ending(status, failure)
	err := w.flush(true)
	if err != nil {
		lost := 0
		for _, e := range w.backlog {
			lost += e.Count
		}
		w.backlog = nil
		err = fmt.Errorf("%d events of this launch were not recorded: %w", lost, err)
		ending.Detail = strings.TrimPrefix(ending.Detail+"; "+err.Error(), "; ")
	}
	return w.log.unwritable(cmp.Or(err, w.log.append(Launches, w.sealer, ending)))
}
