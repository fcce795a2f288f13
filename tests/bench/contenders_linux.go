package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"text/tabwriter"
	"time"

	"cordon/tests/lab"
)

const (
	direct      = "unconfined"
	codex       = "codex"
	onNamespace = "cordon, namespace"
	onCgroup    = "cordon, cgroup"
)

// contender is a way to run a command.
type contender struct {
	name    string
	prefix  []string
	network bool // it can reach allowed.test
}

const codexConfig = `check_for_update_on_startup = false
default_permissions = "p"
analytics.enabled = false
feedback.enabled = false
otel = { exporter = "none", metrics_exporter = "none" }
features.network_proxy = true

[permissions.p]
extends = ":workspace"
network = { enabled = true, allow_local_binding = true, domains = { "allowed.test" = "allow", "203.0.113.11" = "allow" } }
`

const runtimeSettings = `{"network":{"allowedDomains":["allowed.test","203.0.113.11"],"deniedDomains":[]},"filesystem":{"denyRead":["~/.ssh"],"allowWrite":["."],"denyWrite":[]}}`

func newBench() *bench {
	b := &bench{home: lab.Work + "/home", out: tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)}
	b.project = b.home + "/project"
	b.env = append(lab.Alice.Environment(b.home), "PATH="+b.home+"/.local/share/cordon/shims:"+lab.Tools+"/node_modules/.bin:"+lab.Bin+":/usr/bin:/bin")
	b.write(".codex/config.toml", codexConfig)
	b.write("srt.json", runtimeSettings)
	b.write(".gitconfig", "[user]\nname = Bench\nemail = bench@allowed.test\n")
	b.write(".claude/settings.json", `{"theme":"dark"}`)
	b.write(".claude/.credentials.json", `{"claudeAiOauth":{"accessToken":"dummy","refreshToken":"dummy","expiresAt":1}}`)
	b.write(".claude.json", `{"hasCompletedOnboarding":true}`)
	b.write("project/README", "")
	for i := range 150 { // as many as a real /etc has
		must(os.WriteFile(fmt.Sprint("/etc/filler", i), nil, 0o644))
	}
	must(lab.Alice.Own(b.home))
	b.run(b.project, "git", "init", "-q")
	b.run(b.project, "SHELL=/bin/bash", "cordon", "install", "--yes")
	b.run(b.project, "cordon", "allow", "--global", "net", "allowed.test")
	b.run(b.project, "cordon", "allow", "--global", "tcp", lab.OtherAddr+":80")

	b.contenders = []contender{{direct, nil, true}}
	if bwrap, err := exec.LookPath("bwrap"); err == nil {
		b.contenders = append(b.contenders, contender{"bubblewrap", []string{bwrap, "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev"}, false})
	}
	native, _ := filepath.Glob(lab.Tools + "/node_modules/@openai/codex-linux-*/vendor/*/bin/codex")
	if len(native) == 0 {
		must(fmt.Errorf("codex is not installed; `make bench` installs it"))
	}
	b.contenders = append(b.contenders,
		contender{codex, []string{native[0], "sandbox", "--"}, true},
		contender{"sandbox-runtime", []string{lab.Tools + "/node/bin/node", lab.Tools + "/node_modules/.bin/srt", "--settings", b.home + "/srt.json", "--"}, true},
		contender{onNamespace, []string{b.installed("cordon"), "run", "--engine", "namespace", "--"}, true})
	if lab.Privileged() {
		must(lab.StartNetd())
		b.contenders = append(b.contenders, contender{onCgroup, []string{b.installed("cordon"), "run", "--engine", "cgroup", "--"}, true})
	} else {
		fmt.Println("the cgroup engine is left out, since cordon-netd needs root")
	}
	return b
}

// installed is a program as users run it.
func (b *bench) installed(name string) string { return b.home + "/.local/share/cordon/shims/" + name }

func (b *bench) write(name, content string) {
	path := filepath.Join(b.home, name)
	must(os.MkdirAll(filepath.Dir(path), 0o755))
	must(os.WriteFile(path, []byte(content), 0o644))
}

func (b *bench) run(dir string, args ...string) string {
	var out, errs bytes.Buffer
	cmd := lab.Alice.Command(dir, b.env, args...)
	cmd.Stdout, cmd.Stderr = &out, &errs
	if err := cmd.Run(); err != nil {
		must(fmt.Errorf("%v: %w\n%s%s", args, err, &out, &errs))
	}
	return out.String()
}

// millis times a command from its start to its exit.
func (b *bench) millis(dir string, args ...string) float64 {
	cmd := lab.Alice.Command(dir, b.env, args...)
	time.Sleep(settle)
	start := time.Now()
	if err := cmd.Run(); err != nil {
		b.run(dir, args...) // again, to show its output
		must(fmt.Errorf("%v: %w", args, err))
	}
	return time.Since(start).Seconds() * 1000
}

// settle lets the kernel finish taking down the previous contender's namespaces.
const settle = 30 * time.Millisecond

// each makes a trial of every contender, or of those that have a network.
func (b *bench) each(network bool, measure func(with func(...string) []string) float64) (trials []trial) {
	for _, c := range b.contenders {
		if c.network || !network {
			with := func(args ...string) []string { return slices.Concat(c.prefix, args) }
			trials = append(trials, trial{c.name, func() float64 { return measure(with) }})
		}
	}
	return trials
}
