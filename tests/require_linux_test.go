package tests

import (
	"strings"
	"testing"
)

func (m *machine) systemPolicy(body string) {
	m.root.run("sh", "-ec", `mkdir -p /etc/cordon; printf 'version = 1\n%s\n' "$1" > /etc/cordon/policy.toml`, "sh", body).ok()
}

func TestUsersCannotWidenTheAdministratorsDenies(t *testing.T) {
	onMachine(t, func(m *machine) {
		m.files.write("~/notes/a", "text")
		m.files.policy(`allow.net = ["*", "allowed.test"]` + "\n" + `allow.read = ["~/notes"]`)
		m.files.write(".cordon.toml", "version = 1\n"+`allow.net = ["allowed.test"]`)
		m.user.cordon("trust", "--yes").ok()
		m.user.insideSh("curl -sm5 http://allowed.test; cat ~/notes/a").ok()
		m.systemPolicy(`deny.net = ["allowed.test"]` + "\n" + `deny.read = ["~/notes"]`)
		m.user.insideSh("curl -sm5 http://allowed.test").fails()
		m.user.insideSh("cat ~/notes/a").fails()
		m.user.cordon("allow", "read", "~/notes/a").exits(1).says("/etc/cordon/policy.toml:3")
	})
}

func TestAdministratorRequiresAnEngine(t *testing.T) {
	onMachine(t, func(m *machine) {
		m.systemPolicy("[require]\n" + `engine = "cgroup"`)
		m.user.refusesToStart(nil, "policy.toml:3 requires the cgroup engine, but").omits("--engine")
		m.user.cordon("run", "--engine", "namespace", "true").exits(125).says("leave --engine out")
		m.files.policy(`require.engine = "namespace"`)
		m.systemPolicy(`require.engine = "namespace"`)
		m.user.refusesToStart(nil, "only in the administrator's policy")
		m.files.policy("")
		m.user.inside("true").ok()

		for body, message := range map[string]string{
			`require.engine = "seatbelt"`:         `must be "cgroup" or "namespace"`,
			`require.build = []`:                  `did you mean "require.builds"`,
			`require.builds = []`:                 "at least one build",
			`require.builds = [1]`:                "string in quotes",
			`require.builds = ["exact:abc"]`:      `is not "exact:SHA256"`,
			`require.builds = ["channel:claude"]`: `is not "exact:SHA256"`,
			`require = { engine = "cgroup" }`:     "write require as a table",
		} {
			m.systemPolicy(body)
			m.user.refusesToStart(nil, "/etc/cordon/policy.toml:2").says(message)
		}
	})
}

func TestRequiredEngineWinsOverTheDefault(t *testing.T) {
	onMachineWithCgroups(t, func(m *machine) {
		netd := m.root.start("cordon-netd")
		eventually(t, func() bool { return strings.Contains(netd.err.String(), "serving") }, netd.err.String)
		m.user.cordon("render-profile").ok().says("cgroupv2")
		m.systemPolicy(`require.engine = "namespace"`)
		m.user.cordon("render-profile").ok().omits("cgroupv2")
		m.user.inside("cat", "/proc/self/cgroup").ok().omits("cordon-launch")
	})
}

func TestAdministratorRequiresBuilds(t *testing.T) {
	onMachine(t, func(m *machine) {
		m.files.standIn("echo first")
		user := m.user.onPath(m.files.path("~/shim"), m.files.path("~/client"))
		user.run("claude").prints("first\n")

		m.systemPolicy(`require.builds = ["channel:/usr/bin/claude"]`)
		user.cordon("builds").ok().says("claude: not approved")
		user.cordon("approve", "--yes").exits(1).says("not among those that /etc/cordon/policy.toml:2 allows")
		m.files.script("~/client/claude", "echo second")
		entry := strings.TrimSuffix(user.run("claude").exits(125).advice("administrator add "), " there")

		// What is listed needs no approval of the user's.
		m.systemPolicy(`require.builds = ["channel:/usr/bin/claude", ` + entry + `]`)
		user.run("claude").prints("second\n")
		user.cordon("builds").ok().says("claude: approved")
		m.files.script("~/client/claude", "echo first")
		user.run("claude").exits(125).says("not among those")
	})
}
