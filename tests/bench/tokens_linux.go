package main

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"cordon/tests/lab"
)

// tokenSwap compares each engine with itself: without a key, when TLS passes
// through, and with the client's key, when the gateway swaps it in.
func (b *bench) tokenSwap() {
	const events = 200
	lab.Web.HandleFunc("allowed.test/events", func(w http.ResponseWriter, _ *http.Request) {
		for range events {
			fmt.Fprintln(w, time.Now().UnixMicro())
			w.(http.Flusher).Flush()
			time.Sleep(2 * time.Millisecond)
		}
	})
	const curl = `curl -fsSN -H "x-api-key: $ANTHROPIC_API_KEY" `
	type with = func(...string) []string
	measures := []struct {
		name, unit string
		rounds     int
		measure    func(with) float64
	}{
		{"launch of true", "ms", 100, func(with with) float64 { return b.millis(b.project, with("/bin/true")...) }},
		{"helper memory", "MiB", 5, func(with with) float64 {
			pid, end := b.idle(with, curl+"-o /dev/null https://allowed.test/")
			defer end()
			return helperKiB(strconv.Itoa(pid), "VmRSS:") / 1024
		}},
		// A buffered stream would show about half of its 400 ms here.
		{"a streamed event's delay", "ms", 3, func(with with) float64 {
			var delays []float64
			script := curl + `https://allowed.test/events | while read -r sent; do echo $((${EPOCHREALTIME/./} - sent)); done`
			for text := range strings.FieldsSeq(b.run(b.project, with("/bin/bash", "-ec", script)...)) {
				micros, err := strconv.ParseFloat(text, 64)
				must(err)
				delays = append(delays, micros/1000)
			}
			slices.Sort(delays)
			return delays[events/2]
		}},
		{"1,000 requests on one connection", "ms", 5, func(with with) float64 {
			return b.timedInside(b.project, with, curl+"'https://allowed.test/[1-1000]' >/dev/null")
		}},
		{"256 MiB download", "MiB/s", 3, func(with with) float64 {
			return 256 / b.timedInside(b.project, with, curl+"-o /dev/null https://allowed.test/bytes/268435456") * 1000
		}},
	}
	for _, m := range measures {
		for _, c := range b.contenders {
			if both(1)[c.name] == 0 {
				continue
			}
			keyed := func(key string) trial {
				return trial{key, func() float64 {
					defer func(env []string) { b.env = env }(b.env)
					b.env = append(slices.Clip(b.env), "ANTHROPIC_BASE_URL=https://allowed.test", "ANTHROPIC_API_KEY="+key)
					return m.measure(func(args ...string) []string { return slices.Concat(c.prefix, args) })
				}}
			}
			const key = "dummy-0123456789abcdefghij"
			figures := medians(m.rounds, []trial{keyed(""), keyed(key)})
			b.print(m.name, c.name, fmt.Sprintf("%.2f %s", figures[key], m.unit), fmt.Sprintf("%.2f of that without a key", figures[key]/figures[""]))
		}
	}
}
