package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cordon/internal/audit"
	"cordon/internal/host"
	"cordon/internal/policy"
	"cordon/tests/lab"
)

// input is a place and variables in which to run commands.
type input struct {
	name, dir string
	env       []string
}

func (b *bench) repository(name string) string {
	b.run(b.home, "sh", "-ec", "git init -q "+name+"; cd "+name+"; echo x > README; git add .; git commit -qm start")
	return b.home + "/" + name
}

func (b *bench) inputs() []input {
	small, worktrees, granted, talked := b.repository("small"), b.repository("worktrees"), b.repository("granted"), b.repository("talked")
	b.run(worktrees, "sh", "-ec", "for i in $(seq 300); do git worktree add -q ../trees/$i; done")

	var hosts, ports, folders, path []string
	for i := range 4000 {
		hosts = append(hosts, fmt.Sprintf(`"host%d.example.test"`, i))
	}
	for i := range 900 {
		ports = append(ports, fmt.Sprintf(`"10.1.%d.%d:%d"`, i/200, i%200+1, 1000+i))
	}
	for i := range 300 {
		b.write(fmt.Sprintf("tools/%d/bin/tool", i), "")
		if path = append(path, fmt.Sprintf("%s/tools/%d/bin", b.home, i)); i < 100 {
			folders = append(folders, fmt.Sprintf(`"~/tools/%d"`, i))
		}
	}
	b.write(".config/cordon/projects/"+host.Key(granted)+".toml",
		fmt.Sprintf("version = 1\n[allow]\nnet = [%s]\ntcp = [%s]\nread = [%s]\n", strings.Join(hosts, ",\n"), strings.Join(ports, ",\n"), strings.Join(folders, ",\n")))

	line, err := json.Marshal(struct {
		Type string `json:"type"`
		Cwd  string `json:"cwd"`
		Text string `json:"message"`
	}{"user", talked, strings.Repeat("x", 8<<10)})
	must(err)
	for i := range 1000 {
		b.write(fmt.Sprintf(".claude/projects/%s/%08d-0000-4000-8000-000000000000.jsonl", strings.ReplaceAll(talked, "/", "-"), i), strings.Repeat(string(line)+"\n", 128))
	}

	b.run(b.home, "sh", "-ec", "mkdir logged; cp -a .local/state/cordon logged/")
	fillLog(audit.In(b.home + "/logged/cordon"))
	must(lab.Alice.Own(b.home))
	b.run(b.home, "sync")
	return []input{
		{"small", small, nil}, {"an API key", small, []string{"ANTHROPIC_API_KEY=sk-ant-dummy-0123456789abcdefghij"}},
		{"100,000 files", b.largeTree(), nil}, {"300 worktrees", worktrees, nil}, {"5,000 grants", granted, nil},
		{"300 folders on PATH", small, []string{b.env[len(b.env)-1] + ":" + strings.Join(path, ":")}},
		{"1 GB of transcripts", talked, nil}, {"a full log", small, []string{"XDG_STATE_HOME=" + b.home + "/logged"}},
	}
}

// fillLog writes a million records, of which the log keeps the newest.
func fillLog(log audit.Log) {
	for range 4000 {
		writer, err := log.Begin(audit.Launch{Command: "claude"})
		must(err)
		for i := range 248 {
			writer.Record(audit.Event{Outcome: audit.Allowed, Endpoint: policy.Endpoint{Host: policy.Host{Name: fmt.Sprintf("host%d.example.test", i)}, Port: 443}})
		}
		must(writer.End(0, nil))
	}
}

// commands times each command as it is typed, on each input, whatever its exit status.
func (b *bench) commands() {
	inputs := b.inputs()
	profile := filepath.Join(b.home, "profile.sb")
	header := []string{"ms"}
	for _, in := range inputs {
		header = append(header, in.name)
	}
	b.print(header...)
	for _, line := range []string{
		"cordon run -- true", "cordon run --engine namespace -- true", "claude --version", "cordon run --snapshot -- true", "cordon hook", "cordon status", "cordon why net allowed.test",
		"cordon allow net new.test", "cordon render-profile", "cordon render-profile --os macos", "cordon sbpl check " + profile, "cordon verify",
		"cordon builds", "cordon log", "cordon audit verify", "cordon review", "cordon requests", "cordon broker manifest",
	} {
		cells := []string{strings.TrimSuffix(line, " "+profile)}
		for _, in := range inputs {
			if strings.Contains(line, "sbpl") {
				must(os.WriteFile(profile, []byte(b.run(in.dir, slices.Concat(in.env, []string{"cordon", "render-profile", "--os", "macos"})...)), 0o644))
			}
			cells = append(cells, b.timeCommand(in, strings.Fields(line)))
		}
		b.print(cells...)
	}
}

func (b *bench) timeCommand(in input, args []string) string {
	var times []float64
	var status int
	for begun := time.Now(); len(times) < 2 || len(times) < 12 && time.Since(begun) < 2*time.Second; {
		cmd := lab.Alice.Command(in.dir, slices.Concat(b.env, in.env), slices.Concat([]string{b.installed(args[0])}, args[1:])...)
		if args[1] == "hook" {
			cmd.Stdin = strings.NewReader(hookCall(in.dir))
		}
		time.Sleep(settle)
		start := time.Now()
		_ = cmd.Run()
		times = append(times, time.Since(start).Seconds()*1000)
		status = cmd.ProcessState.ExitCode()
	}
	times = times[1:] // the first warms up
	slices.Sort(times)
	return strings.TrimSuffix(fmt.Sprintf("%.1f, exit %d", times[len(times)/2], status), ", exit 0")
}
