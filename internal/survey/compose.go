package survey

import (
	"strconv"
	"strings"
)

// ComposePorts returns the TCP ports that Compose publishes on the host, each with its service.
func ComposePorts(root string) (ports []Found[uint16]) {
	for _, base := range []string{"compose", "docker-compose", "compose.override", "docker-compose.override"} {
		for _, ext := range []string{".yaml", ".yml"} {
			for _, port := range published(read(root, base+ext)) {
				ports = add(ports, port.Value, port.Where+" in "+base+ext)
			}
		}
	}
	return ports
}

// published goes by indentation alone. A YAML library would add its start-up to
// every launch, and a port that is missed here is one `cordon allow` away.
func published(text string) (ports []Found[uint16]) {
	type key struct {
		indent int
		name   string
	}
	var open []key
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, " #")
		content := strings.TrimSpace(line)
		if content == "" || content[0] == '#' {
			continue
		}
		indent := len(line) - len(strings.TrimLeft(line, " "))
		if item, ok := strings.CutPrefix(content, "- "); ok {
			content, indent = item, indent+1 // a list may stand level with its key
		}
		for len(open) > 0 && open[len(open)-1].indent >= indent {
			open = open[:len(open)-1]
		}
		if len(open) < 3 {
			name, rest, _ := strings.Cut(content, ":")
			open, content = append(open, key{indent, strings.Trim(name, `"'`)}), rest
		}
		if len(open) == 3 && open[0].name == "services" && open[2].name == "ports" {
			for item := range strings.SplitSeq(content, ",") {
				if port := hostPort(item); port != 0 {
					ports = add(ports, port, open[1].name)
				}
			}
		}
	}
	return ports
}

// hostPort reads "8080:80", "127.0.0.1:${PORT:-8080}:80/tcp" or "published: 8080".
func hostPort(item string) uint16 {
	item = strings.NewReplacer(":-", ":", `"`, "", "'", "", "{", "", "}", "", "[", "", "]", "").Replace(item)
	parts := strings.Split(strings.TrimSpace(item), ":")
	if len(parts) < 2 || strings.HasSuffix(item, "/udp") {
		return 0
	}
	text := parts[len(parts)-2]
	if parts[0] == "published" {
		text = parts[len(parts)-1]
	}
	port, err := strconv.ParseUint(strings.TrimSpace(text), 10, 16)
	if err != nil {
		return 0
	}
	return uint16(port)
}
