package shell

import (
	"strings"
)

// wrapper describes a program that runs the command in its arguments.
type wrapper struct {
	Syntax
	verbs   string // one of these must come first, as in `uv run`
	skip    int    // operands before the command
	scripts string // options whose value goes to a shell
	dirs    string // options that name the working folder
	inert   string // options with which nothing is run
	joins   bool   // the command's words are joined and go to a shell
	shell   bool   // with no command, it starts a shell on its input
}

func takes(short, long string) Syntax {
	return Syntax{Short: short, Long: long, Ordered: true, Abridged: true}
}

func wrapperNamed(name string) (wrapper, bool) {
	var w wrapper
	switch name {
	case "nohup", "setsid", "busybox", "toybox", "unbuffer", "chronic", "catchsegv", "eatmydata", "fakeroot", "valgrind", "firejail",
		"tsocks", "torify", "dbus-run-session", "nocache", "setarch", "linux64", "linux32", "gdbserver", "ifne", "cgexec", "daemonize", "setpriv", "prlimit":
		w = wrapper{Syntax: takes("g", "--reuid --regid --groups")}
	case "sudo", "doas", "run0", "pkexec":
		w = wrapper{Syntax: takes("ugCDhpRrTtU", "--user --group --close-from --chdir --host --prompt --chroot --role --type --command-timeout"), dirs: "-D --chdir", inert: "-l --list", shell: true}
	case "su", "runuser", "sg":
		w = wrapper{Syntax: Syntax{Short: "cgGsuw", Long: "--command --session-command --shell --group --user"}, scripts: "-c --command --session-command", shell: true}
	case "env":
		w = wrapper{Syntax: takes("uCSPa", "--unset --chdir --split-string --argv0"), scripts: "-S --split-string", dirs: "-C --chdir"}
	case "exec":
		w = wrapper{Syntax: takes("a", "")}
	case "timeout", "gtimeout":
		w = wrapper{Syntax: takes("sk", "--signal --kill-after"), skip: 1}
	case "time", "gtime":
		w = wrapper{Syntax: takes("fo", "--format --output")}
	case "nice", "ionice":
		w = wrapper{Syntax: takes("nc", "--adjustment --class --classdata")}
	case "stdbuf", "gstdbuf":
		w = wrapper{Syntax: takes("ioe", "--input --output --error")}
	case "taskset", "chrt", "faketime", "gosu", "su-exec", "setuidgid", "envdir":
		w = wrapper{Syntax: takes("", ""), skip: 1}
	case "chroot":
		w = wrapper{Syntax: takes("", "--userspec --groups"), skip: 1, shell: true}
	case "flock":
		w = wrapper{Syntax: takes("wEc", "--timeout --conflict-exit-code --command"), skip: 1, scripts: "-c --command"}
	case "unshare", "nsenter":
		w = wrapper{Syntax: takes("tSGRw", "--target --setuid --setgid --root --wd --map-user --map-group"), shell: true}
	case "strace", "ltrace", "dtruss":
		w = wrapper{Syntax: takes("abeEIoOpPsSuUX", "--output")}
	case "watch":
		w = wrapper{Syntax: takes("nq", "--interval --equexit"), joins: true}
	case "script":
		w = wrapper{Syntax: Syntax{Short: "cEIOBTm", Long: "--command"}, skip: 1, scripts: "-c --command", shell: true}
	case "at", "batch":
		w = wrapper{Syntax: takes("qft", ""), skip: maxSteps, shell: true}
	case "sshpass":
		w = wrapper{Syntax: takes("pfdP", "")}
	case "proxychains", "proxychains4", "torsocks":
		w = wrapper{Syntax: takes("faPup", "")}
	case "ssh-agent":
		w = wrapper{Syntax: takes("aEOPt", "")}
	case "caffeinate", "arch":
		w = wrapper{Syntax: takes("tw", "-arch")}
	case "sandbox-exec":
		w = wrapper{Syntax: takes("fnpD", "")}
	case "rlwrap", "entr", "xvfb-run", "numactl":
		w = wrapper{Syntax: takes("HSCN", "--server-args")}
	case "systemd-run":
		w = wrapper{Syntax: takes("upEMH", "--unit --property --setenv --on-active --uid")}
	case "screen":
		w = wrapper{Syntax: takes("SceptT", "")}
	case "tmux":
		w = wrapper{Syntax: takes("sntcexyFLSf", ""), verbs: "new new-session new-window neww split-window splitw send-keys send run-shell run respawn-pane popup", joins: true}
	case "npx", "bunx", "uvx", "dotenv", "cross-env":
		w = wrapper{Syntax: takes("pce", "--package --call --from --with"), scripts: "-c --call"}
	case "npm", "pnpm", "yarn", "bundle", "asdf", "rbenv", "pyenv", "mise", "stack", "cabal":
		w = wrapper{Syntax: takes("c", "--call --package"), verbs: "exec", scripts: "-c --call"}
	case "uv", "poetry", "pipenv", "pdm", "hatch", "pixi", "conda", "mamba", "micromamba", "op", "doppler", "cordon":
		w = wrapper{Syntax: takes("np", "--name --prefix --with --python --project --env-file --engine"), verbs: "run"}
	case "direnv", "aws-vault":
		w = wrapper{Syntax: takes("", ""), verbs: "exec", skip: 1}
	case "nix-shell":
		w = wrapper{Syntax: Syntax{Long: "--run --command"}, skip: maxSteps, scripts: "--run --command"}
	case "perf":
		w = wrapper{Syntax: takes("eoFrp", ""), verbs: "stat record trace"}
	default:
		return w, false
	}
	return w, true
}

func isShell(name string) bool {
	switch name {
	case "sh", "bash", "dash", "zsh", "ksh", "mksh", "ash", "rbash", "yash", "fish", "csh", "tcsh", "pwsh":
		return true
	}
	return false
}

// runner follows a program that runs other commands, and reports whether that is all it does.
func (w *walker) runner(name string, args []string) bool {
	switch {
	case isShell(name):
		w.shell(name, args)
	case name == "xargs" || name == "gxargs":
		w.xargs(args)
	case name == "parallel":
		w.parallel(args)
	case name == "find" || name == "gfind" || name == "fd" || name == "fdfind":
		w.find(args)
		return false
	default:
		spec, ok := wrapperNamed(name)
		if ok && spec.verbs != "" {
			_, rest := spec.Parse(args)
			var verb string
			verb, args = Head(rest)
			ok = Listed(spec.verbs, verb)
		}
		if ok {
			w.subshell(func() { w.unwrap(name, spec, args) })
		}
		return ok
	}
	return true
}

func (w *walker) unwrap(name string, spec wrapper, args []string) {
	options, rest := spec.Parse(args)
	if spec.skip > 0 && len(rest) >= spec.skip {
		// Some take more options after their own operands, as in `flock file -c script`.
		more, command := spec.Parse(rest[spec.skip:])
		options, rest = append(options, more...), command
	} else if spec.skip > 0 {
		rest = nil
	}
	if options.Has(spec.inert) {
		return
	}
	for _, dir := range options.All(spec.dirs) {
		w.moveTo(dir)
	}
	if name == "env" {
		w.clearEnvironment(options)
	}
	for ; len(rest) > 0 && (rest[0] == "-" || strings.Contains(rest[0], "=") && !spec.joins); rest = rest[1:] {
		variable, text, _ := strings.Cut(rest[0], "=")
		w.export(variable, text)
	}
	script := func(text string) { w.childShell("sh", nil, func() { w.script(text) }) }
	switch {
	case name == "env" && options.Has(spec.scripts):
		script("env " + strings.ReplaceAll(options.Last(spec.scripts), `\_`, " ") + " " + Quote(rest...))
	case options.Has(spec.scripts):
		script(options.Last(spec.scripts))
	case spec.joins:
		script(strings.Join(rest, " "))
		w.program(rest)
	case spec.shell && (len(rest) == 0 || name == "su"):
		w.shell("sh", nil)
	case len(rest) == 0:
		w.print(Unknown)
	default:
		w.program(rest)
	}
}

func (w *walker) clearEnvironment(options Options) {
	for _, name := range options.All("-u --unset") {
		w.set(name, list(nil))
	}
	if options.Has("-i --ignore-environment") && w.spend(len(w.variables)) {
		for name, values := range w.variables {
			if len(values) > 0 && values[0].exported {
				w.set(name, list(nil))
			}
		}
	}
}

func (w *walker) shell(name string, args []string) {
	// +o is read as -o is.
	args = mapItems(args, func(arg string) string {
		if len(arg) > 1 && len(arg) < 5 && arg[0] == '+' {
			return "-" + strings.ReplaceAll(arg[1:], "n", "")
		}
		return arg
	})
	options, operands := Syntax{Short: "oO", Long: "--rcfile --init-file --command -Command", Ordered: true}.Parse(args)
	first, rest := Head(operands)
	run := func(zero string, args []string, body func()) {
		w.childShell(zero, args, func() {
			if startup := w.lookup("BASH_ENV"); startup.assigned {
				w.runFile(startup.text())
			}
			for _, file := range options.All("--rcfile --init-file") {
				w.runFile(file)
			}
			body()
		})
	}
	switch {
	case options.Has("-n --version --help") && !options.Has("-i"):
		w.print(Unknown)
	case options.Has("--command -Command"):
		run(name, operands, func() { w.script(options.Last("--command -Command")) })
	case options.Has("-c"):
		if len(rest) > 0 {
			name, rest = Head(rest)
		}
		run(name, rest, func() { w.script(first) })
	case len(operands) == 0 || options.Has("-s"):
		run(name, operands, func() { w.runFile("-") })
	default:
		run(first, rest, func() { w.runFile(first) })
	}
}
