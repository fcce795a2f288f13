package render

import (
	"fmt"
	"slices"

	"cordon/internal/plan"
	"cordon/internal/voice"
	"cordon/sbpl"
)

const seatbeltHeading = `cordon's profile for one launch. What no rule allows is denied.

Weaker than on Linux:
- SBPL cannot filter by address, so every network rule is for a whole port.
- Names in the folders above the project can be listed.
- A child that detaches can outlive the launch, still confined.`

// Seatbelt compiles a plan for sandbox-exec. The result has passed the checker
// without a warning, since a rule that matches nothing would fail open.
func Seatbelt(p *plan.Plan) (*sbpl.Profile, error) {
	rules := slices.Concat(systemRules(p), browserRules(p), fileRules(p))
	profile, err := sbpl.Build(seatbeltHeading, append(rules, networkRules(p)...)...)
	if err == nil && len(profile.Warnings) > 0 {
		err = profile.Warnings[0]
	}
	if err != nil {
		return nil, voice.Advise(fmt.Errorf("the policy cannot be expressed for macOS: %w", err), "rename that path, or remove its rule; `cordon status` lists the rules")
	}
	return profile, nil
}

const (
	ioctlTypeIntoTerminal = 2147578994 // TIOCSTI
	fcntlMakeCompressed   = 80
	fcntlTransferExtents  = 110
)

// systemRules gives command-line programs what they need, and nothing that can
// start work outside: no Launch Services, Apple Events, launchd, XPC or Keychain.
func systemRules(p *plan.Plan) []sbpl.Rule {
	own := sbpl.Target(sbpl.Self, sbpl.SameSandbox)
	terminals := []string{"/dev/tty", "/dev/ptmx"}
	if p.Terminal != "" {
		terminals = append(terminals, p.Terminal)
	}
	return []sbpl.Rule{
		sbpl.Deny(sbpl.Default).Always(),
		sbpl.Deny(sbpl.ProcessInfo, "nvram*", "iokit-get-properties", sbpl.FileMapExecutable, sbpl.FileLink, sbpl.FileClone).Always().
			Comment("macOS leaves these open unless they are named."),
		sbpl.Deny("file-write-setugid").Always(),
		sbpl.Allow(sbpl.ProcessFork).Always(),
		sbpl.Allow(sbpl.Signal, sbpl.ProcessInfo).Where(own).Comment("Only the launch's own processes."),
		sbpl.Allow(sbpl.SysctlRead).Where(
			sbpl.SysctlName.HasPrefix("hw.", "machdep.cpu.", "kern.proc.pid.", "kern.proc.pgrp.", "net.routetable."),
			sbpl.SysctlName.Is("kern.argmax", "kern.hostname", "kern.maxfilesperproc", "kern.maxproc", "kern.osproductversion", "kern.osrelease",
				"kern.ostype", "kern.osvariant_status", "kern.osversion", "kern.secure_kernel", "kern.usrstack64", "kern.version",
				"kern.ipc.somaxconn", "sysctl.proc_cputype", "vm.loadavg")).
			Comment("Facts about the machine, without other processes' arguments."),
		sbpl.Allow(sbpl.SysctlWrite).Where(sbpl.SysctlName.Is("kern.tcsm_enable", "kern.grade_cputype")).Comment("V8 and Java set these for themselves."),
		sbpl.Allow(sbpl.MachLookup).Where(sbpl.GlobalName.Is(
			"com.apple.system.opendirectoryd.libinfo", "com.apple.system.opendirectoryd.membership", "com.apple.bsd.dirhelper",
			"com.apple.logd", "com.apple.system.logger", "com.apple.system.notification_center", "com.apple.FSEvents",
			"com.apple.SystemConfiguration.configd", "com.apple.SystemConfiguration.DNSConfiguration", "com.apple.PowerManagement.control")).
			Comment("Users, logging, file watching and network settings."),
		sbpl.Allow(sbpl.MachLookup).Where(sbpl.GlobalName.Is("com.apple.trustd.agent", "com.apple.TrustEvaluationAgent")).
			Comment("Go programs and curl check certificates here. Weaker than Linux: it may fetch a URL that a certificate names."),
		sbpl.Deny(sbpl.MachLookup).Where(sbpl.XPCServiceName.HasPrefix("")),
		sbpl.Allow("ipc-posix-sem").Always().Comment("Python's multiprocessing."),
		sbpl.Deny(sbpl.SystemFcntl).Where(sbpl.FcntlCommand.Is(fcntlMakeCompressed, fcntlTransferExtents)).
			Comment("These change a file through a read-only descriptor."),
		sbpl.Allow(sbpl.FileRead).Where(sbpl.Literal("/dev/zero", "/dev/random", "/dev/urandom", "/dev/stdin", "/dev/stdout", "/dev/stderr")),
		sbpl.Allow(sbpl.FileRead, sbpl.FileWriteData).Where(sbpl.Literal("/dev/null"), sbpl.Subpath("/dev/fd")),
		sbpl.Allow(sbpl.PseudoTTY).Always(),
		sbpl.Allow(sbpl.FileRead, sbpl.FileWriteData, sbpl.FileIoctl).Where(
			sbpl.Literal(terminals...), sbpl.AllOf(sbpl.Prefix("/dev/ttys"), sbpl.Extension.Is("com.apple.sandbox.pty"))).
			Comment("This terminal, and those that the launch makes; not the user's others."),
		sbpl.Deny(sbpl.FileIoctl).Where(sbpl.IoctlCommand.Is(ioctlTypeIntoTerminal)).Comment("No typing into the user's shell."),
	}
}

// browserRules lets headless Chromium start. It gets no window server, and
// none of the services that start work outside.
func browserRules(p *plan.Plan) []sbpl.Rule {
	if !p.MacOS.Browser {
		return nil
	}
	var own []string
	for _, bundle := range []string{"org.chromium.Chromium", "com.google.Chrome", "com.google.chrome.for.testing"} {
		own = append(own, bundle+".MachPortRendezvousServer.", bundle+".crashpad.child_port_handshake.")
	}
	own = append(own, "org.chromium.crashpad.child_port_handshake.")
	return []sbpl.Rule{
		sbpl.Allow("mach-register", sbpl.MachLookup).Where(sbpl.GlobalName.HasPrefix(own...)).
			Comment("preset browser: Chromium's processes find each other here."),
		sbpl.Allow(sbpl.MachLookup).Where(sbpl.GlobalName.Is("com.apple.fonts", "com.apple.FontObjectsServer")),
		sbpl.Allow("iokit-open").Where(sbpl.Name("iokit-user-client-class").Is("RootDomainUserClient", "IOSurfaceRootUserClient")).
			Comment("It crashes without power notices and drawing surfaces."),
		sbpl.Allow("iokit-get-properties").Always().Comment("Weaker than without the preset: facts about the hardware can be read."),
	}
}

func networkRules(p *plan.Plan) []sbpl.Rule {
	m := p.MacOS
	rules := []sbpl.Rule{
		sbpl.Allow(sbpl.SystemSocket).Where(sbpl.SocketDomain.Is(sbpl.AFUnix)),
		sbpl.Allow(sbpl.NetworkOutbound, sbpl.NetworkInbound, sbpl.NetworkBind).Where(sbpl.Subpath(spellings(m.Temp(), p.PrivateHome)...)).
			Comment("The launch's own Unix sockets."),
		sbpl.Allow(sbpl.NetworkOutbound).Where(sbpl.Literal(spellings(p.Sockets...)...)).Comment("Granted Unix sockets."),
		sbpl.Allow(sbpl.NetworkOutbound).Where(sbpl.Literal(spellings(p.Guard.Socket)...)).Comment("The guard."),
	}
	open := func(port plan.Port) {
		rules = append(rules, sbpl.Allow(sbpl.NetworkOutbound).Where(portFilter(sbpl.Remote, port)).Comment(port.Why))
		if port.Loopback {
			rules = append(rules, sbpl.Allow(sbpl.NetworkInbound, sbpl.NetworkBind).Where(portFilter(sbpl.Local, port)).
				Comment("Listening there too. Weaker than Linux: other machines can reach such a listener."))
		}
	}
	if m.Listens {
		rules = append(rules, sbpl.Allow(sbpl.NetworkInbound, sbpl.NetworkBind).Where(portFilter(sbpl.Local, plan.Port{Proto: plan.TCP, Loopback: true})).
			Comment("The browser's answer to a login. Weaker than Linux: other machines can reach such a listener."))
	}
	if m.Loopback {
		open(plan.Port{Proto: plan.TCP, Loopback: true, Why: "preset localhost. Weaker than Linux: services that start later are open too."})
	}
	for _, port := range m.Ports {
		if !port.Loopback {
			port.Why += ". Weaker than Linux: this opens the port to every host."
		}
		open(port)
	}
	for _, port := range m.Closed {
		rules = append(rules, sbpl.Deny(sbpl.NetworkOutbound).Where(portFilter(sbpl.Remote, port)).Comment(port.Why))
	}
	return append(rules, sbpl.Allow(sbpl.NetworkOutbound).Where(sbpl.Remote(sbpl.TCP, sbpl.Localhost, int(m.ProxyPort))).
		Comment("The gateway, which decides web and ssh traffic by host. There is no DNS."))
}

func portFilter(side func(sbpl.Protocol, sbpl.Host, ...int) sbpl.Filter, port plan.Port) sbpl.Filter {
	host, number := sbpl.AnyHost, int(port.Number)
	if port.Loopback {
		host = sbpl.Localhost
	}
	if number == 0 {
		number = sbpl.AnyPort
	}
	return side(sbpl.Protocol(port.Proto.String()), host, number)
}
