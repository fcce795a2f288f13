package gateway

import "time"

const workerIdle = time.Second

// workers reuses goroutines. Growing a new one's stack through net, net/http
// and crypto/tls costs more than the rest of a short connection.
type workers chan func()

func (w workers) run(job func()) {
	select {
	case w <- job:
	default:
		go w.work(job)
	}
}

func (w workers) work(job func()) {
	for idle := time.NewTimer(workerIdle); ; {
		job()
		idle.Reset(workerIdle)
		select {
		case job = <-w:
		case <-idle.C:
			return
		}
	}
}
