// bench measures cordon side by side with its peers, in the lab. Runs are
// interleaved, so that all contenders meet the same noise.
package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"

	"cordon/tests/lab"
)

var only = flag.String("only", "", "run only the rows that match this pattern")

func main() {
	flag.Parse()
	os.Exit(lab.Enter(func() int {
		b := newBench()
		for _, row := range b.rows() {
			if regexp.MustCompile(*only).MatchString(row.name) {
				fmt.Printf("\n%s\n", row.name)
				row.run()
				must(b.out.Flush())
			}
		}
		return 0
	}, "cgroup"))
}

func must(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

type bench struct {
	home, project string
	env           []string
	contenders    []contender
	out           *tabwriter.Writer
}

// trial is one way to take a measurement.
type trial struct {
	name    string
	measure func() float64
}

// medians runs each trial in turn, after one round to warm up.
func medians(rounds int, trials []trial) map[string]float64 {
	samples := map[string][]float64{}
	for round := range rounds + 1 {
		for i := range trials {
			// Each follows every other in turn, and so pays for their clean-up equally.
			t := trials[(i*(1+round%2*(len(trials)-2))+round)%len(trials)]
			if value := t.measure(); round > 0 {
				samples[t.name] = append(samples[t.name], value)
			}
		}
	}
	result := map[string]float64{}
	for name, values := range samples {
		slices.Sort(values)
		result[name] = values[len(values)/2]
	}
	return result
}

func (b *bench) print(cells ...string) { fmt.Fprintln(b.out, "  "+strings.Join(cells, "\t")) }

// against describes a figure beside its target, which is a ceiling unless atLeast.
func against(value, target float64, atLeast bool) string {
	if target == 0 {
		return ""
	}
	if value <= target != atLeast || value == target {
		return fmt.Sprintf("target %.2f: met", target)
	}
	return fmt.Sprintf("target %.2f: MISSED", target)
}
