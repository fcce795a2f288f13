package snapshot

import (
	"cmp"
	"runtime"
	"sync"
	"sync/atomic"
)

const maxScans = 8

// crew is what the scans of one project share. Most of their time is the kernel's, for a stat of each file.
type crew struct {
	room       atomic.Int64 // for more entries
	indexBytes atomic.Int64 // read so far
	idle       atomic.Int32 // processors
	branches   sync.WaitGroup
}

func newCrew(room int64) *crew {
	c := &crew{}
	c.room.Store(room)
	c.idle.Store(int32(min(runtime.GOMAXPROCS(0), maxScans) - 1))
	return c
}

// branch is a folder that another scan has taken on.
type branch struct {
	*scan
	after int // files of the scan that handed it over
	err   error
}

// handOver gives a folder to an idle processor, if there is one. git's own are
// read in order, and so is all for an undo, which reads from the store meanwhile.
func (s *scan) handOver(dir *node, p place) bool {
	idle := s.idle.Load()
	if idle <= 0 || dir.role.ofGit() || s.guide != nil || !s.idle.CompareAndSwap(idle, idle-1) {
		return false
	}
	b := &branch{scan: newScan(s.ctx, s.disk.Project, s.data, s.rules, nil, s.crew), after: len(s.files)}
	s.handedOver = append(s.handedOver, b)
	s.branches.Go(func() {
		b.err = b.folder(dir, p)
		b.close()
		s.idle.Add(1)
	})
	return true
}

// gather waits for all branches, and puts their files where one scan alone would have.
func (s *scan) gather() (err error) {
	s.idle.Add(1)
	s.branches.Wait()
	if len(s.handedOver) == 0 {
		return nil
	}
	files := make([]found, 0, s.count())
	var collect func(from *scan)
	collect = func(from *scan) {
		taken := 0
		for _, b := range from.handedOver {
			files, taken = append(files, from.files[taken:b.after]...), b.after
			s.strays, err = append(s.strays, b.strays...), cmp.Or(err, b.err)
			collect(b.scan)
		}
		files = append(files, from.files[taken:]...)
	}
	collect(s)
	s.files, s.handedOver = files, nil
	return err
}

func (s *scan) count() int {
	files := len(s.files)
	for _, b := range s.handedOver {
		files += b.count()
	}
	return files
}
