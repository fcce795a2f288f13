package plan

// MacOS is what a plan needs where there are no mounts and no address filters.
type MacOS struct {
	Scratch  string   // the launch's own folder; only Temp in it is writable
	Helpers  []File   // generated into Scratch
	Sealed   []string // files of the private home that may not change
	Passages []string // links that must be followed to reach shared paths
	Denies   []Path   // the most that each may be given, whatever else is said

	Browser bool // Chromium may register its services

	ProxyPort uint16
	Ports     []Port
	Loopback  bool // every loopback port is open, except the Closed ones
	Closed    []Port
	Listens   bool // it may listen on any loopback port, which opens none for connecting
}

// Temp is the launch's temporary folder.
func (m MacOS) Temp() string { return m.Scratch + "/tmp" }

// Port is a rule as SBPL can hold it: for this machine, or for every host.
type Port struct {
	Proto    Proto
	Number   uint16 // 0: every port
	Loopback bool
	Why      string
}

// A launch on macOS can read the first of these files and not the second, which
// is how cordon asks the kernel whether it runs inside one.
const (
	MarkerOpen   = "/etc/protocols"
	MarkerClosed = "/etc/networks"
)

// ProxyVariable tells the ssh connector the gateway's port and secret.
const ProxyVariable = "CORDON_GATEWAY"
