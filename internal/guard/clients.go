package guard

import (
	"cmp"
	"slices"
	"strings"

	"cordon/internal/guard/shell"
)

// form is what a client's operands are.
type form int

const (
	noHost   form = iota // none of them is a host, though one may be a URL
	hostPort             // host [port]
	hostList             // each is a host
	database             // a name, a URL or a connection string
	webURLs              // URLs; those for the web ports are the gateway's to judge
)

// client describes a program that opens raw connections.
type client struct {
	shell.Syntax
	form         form
	hosts, ports string // options
	urls         string // options whose value is a URL or a connection string
	proxies      string // options that name a second host:port
	scripts      string // options whose value goes to a shell
	inert        string // options with which it connects to no host
	variables    string // for the host, then the port
	port         string // the default
}

func clientNamed(name string) (client, bool) {
	takes := func(short, long string) shell.Syntax { return shell.Syntax{Short: short, Long: long} }
	var k client
	switch name {
	case "nc", "ncat", "netcat", "nc.openbsd", "nc.traditional":
		k = client{Syntax: takes("ceGgIiMmOoPpqsTVWwXx", "--proxy --proxy-type --exec --sh-exec --wait --source-port"), form: hostPort,
			proxies: "-x --proxy", scripts: "-e -c --exec --sh-exec", inert: "-l --listen -U --unixsock", port: "31337"}
	case "telnet":
		k = client{Syntax: takes("belnSX", ""), form: hostPort, port: "23"}
	case "ftp", "lftp", "ncftp", "tftp":
		k = client{Syntax: takes("pPuecfo", ""), form: hostPort, ports: "-p -P", port: "21"}
		if name == "ftp" {
			k.Short, k.ports = "Po", "-P"
		}
	case "rsh", "rlogin", "rexec":
		k = client{Syntax: shell.Syntax{Short: "lp", Ordered: true}, form: hostPort, port: "513"}
	case "nmap", "masscan":
		k = client{Syntax: shell.Syntax{Short: "pe", Attached: "sTPo", Long: "--script -oN -oX -oG -oA"}, form: hostList, ports: "-p"}
	case "psql", "pg_dump", "pg_dumpall", "pg_restore", "pg_isready", "pg_basebackup", "pgbench", "pgcli", "createdb", "dropdb":
		k = client{Syntax: takes("cdfFhLoPpRTUv", "--command --dbname --file --host --port --username --set --output"), form: database,
			hosts: "-h --host", ports: "-p --port", urls: "-d --dbname", variables: "PGHOST PGPORT", port: "5432"}
		if name != "psql" && name != "pg_dump" && name != "pgcli" {
			k.form, k.Short = noHost, "dfFhpU"
		}
	case "mysql", "mariadb", "mysqldump", "mysqladmin", "mysqlsh", "mycli":
		k = client{Syntax: shell.Syntax{Short: "hPuDeS", Attached: "p", Long: "--host --port --user --execute --uri"},
			hosts: "-h --host", ports: "-P --port", urls: "--uri", variables: "MYSQL_HOST MYSQL_TCP_PORT", port: "3306"}
	case "redis-cli", "valkey-cli", "redis-benchmark":
		k = client{Syntax: shell.Syntax{Short: "hpsaunri", Long: "--user --pass", Ordered: true}, hosts: "-h", ports: "-p", urls: "-u", port: "6379"}
	case "mongo", "mongosh", "mongodump", "mongorestore", "mongoexport", "mongoimport":
		k = client{Syntax: takes("hupf", "--host --port --uri --eval --username --password --file"), form: database, hosts: "-h --host", ports: "--port", urls: "--uri", port: "27017"}
	case "sqlcmd":
		k = client{Syntax: takes("SUPdQqio", ""), hosts: "-S", port: "1433"}
	case "clickhouse-client":
		k = client{Syntax: takes("hq", "--host --port --query"), hosts: "-h --host", ports: "--port", port: "9000"}
	case "cqlsh":
		k = client{Syntax: takes("upkef", ""), form: hostPort, port: "9042"}
	case "ldapsearch":
		k = client{Syntax: takes("HhpbDw", ""), hosts: "-h", ports: "-p", urls: "-H", port: "389"}
	case "mosquitto_pub", "mosquitto_sub": //nolint:misspell // the broker's own spelling
		k = client{Syntax: takes("hptm", ""), hosts: "-h", ports: "-p", port: "1883"}
	case "kcat", "kafkacat":
		k = client{Syntax: takes("bt", ""), hosts: "-b", port: "9092"}
	case "openssl":
		k = client{Syntax: takes("", "-connect -host -port -proxy"), hosts: "-connect -host", ports: "-port", proxies: "-proxy", port: "443"}
	case "docker", "podman":
		k = client{Syntax: shell.Syntax{Short: "Hcl", Long: "--host --url", Ordered: true}, hosts: "-H --host --url", variables: "DOCKER_HOST", port: "2375"}
	case "curl", "wget", "svn", "hg":
		k = client{Syntax: takes("dHFxuoeAm", "--data --data-raw --data-urlencode --json --header --form --proxy --socks5 --socks5-hostname --url --referer --message"),
			form: webURLs, urls: "--url"}
		if name == "curl" {
			k.proxies = "-x --proxy --socks5 --socks5-hostname"
		}
	default:
		return k, false
	}
	return k, true
}

func (c *check) client(call shell.Call) error {
	if call.Name == "socat" {
		return each(call.Args, func(arg string) error {
			return each(strings.Split(arg, "!!"), func(side string) error { return c.socat(call, side) })
		})
	}
	k, ok := clientNamed(call.Name)
	if !ok {
		return nil
	}
	options, operands := k.Parse(call.Args)
	err := cmp.Or(
		each(options.All(k.scripts), func(script string) error { return call.Script(script) }),
		each(options.All(k.proxies), func(proxy string) error {
			to := parseAddress(proxy)
			return c.reach(destination{by: call.Name, host: cmp.Or(to.host, "localhost"), port: cmp.Or(to.port, "socks")})
		}))
	if err != nil || options.Has(k.inert) {
		return err
	}
	if k.form == webURLs {
		return each(append(operands, options.All(k.urls)...), func(url string) error { return c.offTheWeb(call, url) })
	}
	servers, port := k.servers(call, options, operands)
	udp := options.Has("-u --udp") && k.scripts != "" || call.Name == "tftp"
	return each(servers, func(server string) error {
		if server == "" || server[0] == '/' || strings.HasPrefix(server, "unix:") {
			return nil // a socket
		}
		to := parseAddress(server)
		if to.isSSH() {
			return c.reachURL(call, to)
		}
		return c.reach(destination{by: call.Name, host: to.host, port: cmp.Or(to.port, port, portOf(to.scheme), k.port), udp: udp})
	})
}

// servers returns the hosts that a command names, and the port for those without one.
func (k client) servers(call shell.Call, options shell.Options, operands []string) (servers []string, port string) {
	hostVariable, portVariable, _ := strings.Cut(k.variables, " ")
	port, servers = cmp.Or(options.Last(k.ports), call.Env(portVariable)), options.All(k.hosts)
	strs := options.All(k.urls)
	switch first, rest := shell.Head(operands); k.form {
	case hostPort:
		if servers = append(servers, first); len(rest) > 0 && !strings.HasPrefix(call.Name, "r") {
			port = rest[0]
		}
	case hostList:
		servers = operands
	case database:
		strs = append(strs, first)
	}
	for _, text := range strs {
		if text == shell.Unknown && len(servers) == 0 {
			servers = append(servers, text)
		}
		named, namedPort := connectionString(text, strings.HasPrefix(call.Name, "mongo"))
		servers, port = append(servers, named...), cmp.Or(namedPort, port)
	}
	if len(servers) == 0 {
		servers = append(servers, call.Env(hostVariable), call.Env(hostVariable+"ADDR"))
	}
	if call.Name == "sqlcmd" {
		return []string{strings.Replace(strings.TrimPrefix(servers[0], "tcp:"), ",", ":", 1)}, port
	}
	return strings.Split(strings.Join(servers, ","), ","), port
}

// connectionString reads a URL with any number of hosts, or libpq's key=value pairs.
func connectionString(text string, bare bool) (servers []string, port string) {
	pairs := strings.ReplaceAll(strings.ReplaceAll(text, " =", "="), "= ", "=")
	if _, rest, isURL := strings.Cut(text, "://"); isURL || bare && strings.ContainsAny(text, ":/") && !strings.HasSuffix(text, ".js") {
		rest, pairs, _ = strings.Cut(cmp.Or(rest, text), "?")
		rest, _, _ = strings.Cut(rest[strings.LastIndexByte(rest, '@')+1:], "/")
		servers = []string{rest}
	}
	for _, pair := range strings.FieldsFunc(pairs, func(r rune) bool { return r == ' ' || r == '&' }) {
		switch key, value, _ := strings.Cut(pair, "="); key {
		case "host", "hostaddr":
			servers = append(servers, strings.Trim(value, "'"))
		case "port":
			port = strings.Trim(value, "'")
		case "service": // a file that the guard does not read names the host
			servers = append(servers, shell.Unknown)
		}
	}
	return servers, port
}

// offTheWeb judges a URL that a web client would not take through the gateway's web ports.
func (c *check) offTheWeb(call shell.Call, url string) error {
	to := parseAddress(url)
	if bare := parseAddress("http://" + url); to.scheme == "" && bare.port != "" && strings.Trim(bare.port, "0123456789") == "" && strings.Contains(bare.host, ".") && call.Name == "curl" {
		to = bare
	}
	if portOf(to.scheme) == "" || shell.Listed("http https ws wss", to.scheme) && (!shell.Known(to.host) || !shell.Known(to.port) || to.port == "" || to.port == "80" || to.port == "443") {
		return nil
	}
	return c.reachURL(call, to)
}

// socat judges one address, such as TCP:host:port,option.
func (c *check) socat(call shell.Call, side string) error {
	if side == shell.Unknown {
		return unknownRemote(call.Name, "an address is only known once the command runs")
	}
	side, _, _ = strings.Cut(side, ",")
	kind, rest, _ := strings.Cut(side, ":")
	kind = strings.ToUpper(kind)
	is := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(kind, prefix) })
	}
	switch {
	case is("EXEC", "SYSTEM", "SHELL"):
		return call.Script(strings.Trim(rest, `"'`))
	case strings.Contains(kind, "-L") || strings.Contains(kind, "-RECV"):
		return nil
	case is("SOCKS", "PROXY"):
		proxy, target, _ := strings.Cut(rest, ":")
		to, port := parseAddress(target), "socks"
		if is("PROXY") {
			port = "8080"
		}
		return cmp.Or(c.reach(destination{by: call.Name, host: proxy, port: port}), c.reach(destination{by: call.Name, host: to.host, port: to.port}))
	case is("TCP", "UDP", "OPENSSL", "SSL", "SCTP", "DTLS", "DCCP"):
		to := parseAddress(rest)
		return c.reach(destination{by: call.Name, host: to.host, port: to.port, udp: is("UDP", "DTLS")})
	case is("OPEN", "FILE", "GOPEN"):
		return c.read(call, rest, false)
	}
	return nil
}
