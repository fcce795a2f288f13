// cordon-mcp speaks MCP on stdio, and passes each call on to the broker. It
// decides nothing and opens no file. It is a program of its own because linking
// the SDK would slow every launch.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"cordon/internal/broker/link"
	"cordon/internal/version"
	"cordon/internal/voice"
	"cordon/internal/wire"
)

// maxMessage is far above what the broker takes, so that too much is refused and
// does not end the session.
const maxMessage = 64 << 20

func main() {
	if err := run(os.Args[1:]); err != nil {
		voice.Report(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) == 1 && args[0] == version.Flag {
		_, err := os.Stdout.WriteString(version.Line(link.Program))
		return err
	}
	stream, err := connect(args)
	if err != nil {
		return err
	}
	replies := json.NewDecoder(stream)
	var manifest link.Manifest
	if err := replies.Decode(&manifest); err != nil {
		return fmt.Errorf("the broker does not answer: %w", err)
	}
	if manifest.Version != link.Version {
		return voice.Advise(wire.ErrVersion, "start the client again")
	}
	ctx, stop := context.WithCancelCause(context.Background())
	defer stop(nil)
	r := newRelay(stream)
	go func() { stop(fmt.Errorf("the broker has ended: %w", r.deliver(replies))) }()
	err = newServer(manifest, r).Run(ctx, &mcp.StdioTransport{MaxLineLength: maxMessage})
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func connect(args []string) (io.ReadWriter, error) {
	switch {
	case len(args) == 1 && args[0] == "child":
		return net.FileConn(os.NewFile(3, "broker"))
	case len(args) == 3 && args[0] == "door":
		conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: args[1]})
		if err != nil {
			return nil, err
		}
		return wire.FromSocket(conn).Call(link.Service, args[2])
	}
	return nil, voice.Advise(errors.New(link.Program+" is started by cordon, not by hand"), "give your MCP client the command: cordon broker")
}

func newServer(manifest link.Manifest, r *relay) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "cordon", Version: strconv.Itoa(manifest.Version)}, &mcp.ServerOptions{
		Instructions: manifest.Instructions,
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
	})
	for _, tool := range manifest.Tools {
		hints := &mcp.ToolAnnotations{ReadOnlyHint: tool.SideEffects == link.None, DestructiveHint: new(tool.SideEffects == link.Destroys), OpenWorldHint: new(false)}
		server.AddTool(&mcp.Tool{Name: tool.Name, Description: tool.Description, InputSchema: tool.Inputs, Annotations: hints}, r.call)
	}
	return server
}
