package toolchain

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"cordon/internal/host"
)

// DockerAdvice is what the user and the model hear when Docker is refused.
const DockerAdvice = "run `docker compose up` outside and grant each service's port with: cordon allow tcp localhost:PORT. " +
	"If that will not do: cordon allow preset docker, which amounts to leaving the sandbox"

// DockerSocket returns the socket of the user's Docker, or of what stands in for it, or "".
func DockerSocket(dirs host.Dirs, macOS bool) string {
	places := []string{"/var/run/docker.sock", dirs.Home + "/.docker/desktop/docker.sock"}
	if named := os.Getenv("DOCKER_HOST"); named != "" {
		places = []string{strings.TrimPrefix(named, "unix://")}
	} else if macOS {
		places = append(places, dirs.InHome(".docker/run/docker.sock", ".orbstack/run/docker.sock", ".colima/default/docker.sock", ".rd/docker.sock")...)
	} else if runtime := os.Getenv("XDG_RUNTIME_DIR"); runtime != "" {
		places = append(places, host.Under(runtime, "docker.sock", "podman/podman.sock")...)
	}
	for _, path := range places {
		if info, err := os.Stat(path); err == nil && filepath.IsAbs(path) && info.Mode()&os.ModeSocket != 0 {
			return filepath.Clean(path)
		}
	}
	return ""
}

// ControlsContainers reports whether a socket's name is that of a container service.
func ControlsContainers(path string) bool {
	return has("docker.sock docker.raw.sock podman.sock containerd.sock", filepath.Base(path))
}

// RefuseDocker answers one request as the daemon would answer an error, which
// every client of Docker's then prints. It reports whether there was a request.
func RefuseDocker(conn net.Conn) bool {
	_ = conn.SetDeadline(time.Now().Add(10 * time.Second))
	request, err := http.ReadRequest(bufio.NewReader(io.LimitReader(conn, maxSettings)))
	if err != nil {
		return false
	}
	_, _ = io.Copy(io.Discard, request.Body) // a client that is still sending would miss the answer
	body, _ := json.Marshal(struct {
		Message string `json:"message"`
	}{"cordon keeps Docker outside the sandbox. Ask the user to " + DockerAdvice})
	fmt.Fprintf(conn, "HTTP/1.1 403 Forbidden\r\nContent-Type: application/json\r\nContent-Length: %d\r\nConnection: close\r\n\r\n", len(body))
	if request.Method != http.MethodHead {
		_, _ = conn.Write(body)
	}
	return true
}
