package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"cordon/internal/host"
	"cordon/tests/lab"
)

// broker times read_file as the SDK's client sees it, beside reading the same file directly.
func (b *bench) broker() {
	project := b.repository("brokered")
	b.write("specs/plan.md", strings.Repeat("a line of the plan.\n", 200))
	b.write(".config/cordon/projects/"+host.Key(project)+".toml", "version = 1\nallow.folder = [\"docs=~/specs\"]\nroles.main.calls_per_minute = 1_000_000\n")
	must(lab.Alice.Own(b.home))
	timed := func(name string, do func()) trial {
		return trial{name, func() float64 {
			start := time.Now()
			do()
			return time.Since(start).Seconds() * 1000
		}}
	}
	trials := []trial{timed(direct, func() {
		_, err := os.ReadFile(b.home + "/specs/plan.md")
		must(err)
	})}
	ctx := context.Background()
	for _, c := range append([]contender{{name: "cordon broker"}}, b.contenders...) {
		if !strings.HasPrefix(c.name, "cordon") {
			continue
		}
		cmd := lab.Alice.Command(project, b.env, slices.Concat(c.prefix, []string{b.home + "/.local/share/cordon/bin/cordon", "broker"})...)
		session, err := mcp.NewClient(&mcp.Implementation{Name: "bench"}, nil).Connect(ctx, &mcp.CommandTransport{Command: cmd}, nil)
		must(err)
		defer session.Close()
		trials = append(trials, timed(c.name, func() {
			result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "read_file", Arguments: map[string]string{"folder": "docs", "path": "plan.md"}})
			if must(err); result.IsError {
				must(fmt.Errorf("%s: %v", c.name, result.Content[0]))
			}
		}))
	}
	figures := medians(1000, trials)
	b.print(direct, fmt.Sprintf("%.3f ms", figures[direct]))
	for _, t := range trials[1:] {
		added := figures[t.name] - figures[direct]
		b.print(t.name, fmt.Sprintf("%.2f ms more", added), against(added, 1, false))
	}
}
