package claude

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
)

// Action is what a tool does with its input.
type Action int

const (
	Other      Action = iota // nothing that the guard knows about, but for Paths
	RunShell                 // Command
	RunForeign               // Command, in a language that is not the shell's
	ReadFile                 // Paths
	ReadTree                 // Paths, and the contents of all below them
	WriteFile                // Paths[0] becomes Content
	EditFile                 // Paths[0] takes Edits
)

// ToolCall is a tool call that the client is about to make.
type ToolCall struct {
	Tool    string
	Dir     string // empty if the payload names none
	Action  Action
	Command string
	Paths   []string // as given: they may be relative, or glob patterns
	Content string
	Edits   []Edit
}

// Edit replaces text in a file.
type Edit struct {
	Old, New string
	All      bool
}

// Apply returns the text after the edit, or false if the client would reject it.
func (e Edit) Apply(text string, limit int) (string, bool) {
	count := 1
	if e.Old == "" {
		return e.New, true
	} else if e.All {
		count = strings.Count(text, e.Old)
	}
	if !strings.Contains(text, e.Old) || count*len(e.New) > limit {
		return "", false
	}
	return strings.Replace(text, e.Old, e.New, count), true
}

// ParseToolCall reads the payload of a PreToolUse hook. Its errors repeat none of it.
func ParseToolCall(payload []byte) (ToolCall, error) {
	var event struct {
		Name string `json:"hook_event_name"`
		Tool string `json:"tool_name"`
		Dir  string `json:"cwd"`
		// A map, since a struct would also take "COMMAND" for "command".
		Input object `json:"tool_input"`
	}
	switch err := json.Unmarshal(payload, &event); {
	case err != nil:
		return ToolCall{}, errors.New("the payload is not a hook's JSON object")
	case event.Name != "PreToolUse" && event.Name != "":
		return ToolCall{}, errors.New("the payload is not a PreToolUse event")
	case event.Tool == "" || event.Input == nil:
		return ToolCall{}, errors.New("the payload lacks tool_name or tool_input")
	case event.Dir != "" && !filepath.IsAbs(event.Dir):
		return ToolCall{}, errors.New("the payload's cwd is not an absolute path")
	}
	call, in := ToolCall{Tool: event.Tool, Dir: event.Dir}, &input{object: event.Input}
	in.describe(&call)
	return call, in.err
}

// input is a tool's arguments, and the first thing that was wrong with them.
type input struct {
	object
	err error
}

func (in *input) describe(call *ToolCall) {
	switch call.Tool {
	case "Bash":
		call.Action, call.Command = RunShell, in.required("command")
	case "Monitor": // it watches a command or a WebSocket
		if in.object["ws"] == nil || in.object["command"] != nil {
			call.Action, call.Command = RunShell, in.required("command")
		}
	case "PowerShell":
		call.Action, call.Command = RunForeign, in.required("command")
	case "Read":
		call.Action, call.Paths = ReadFile, []string{in.required("file_path")}
	case "Glob":
		call.Action, call.Paths = ReadFile, searched(member[string](in, "path"), in.required("pattern"))
	case "Grep":
		call.Action, call.Paths = ReadTree, searched(member[string](in, "path"), member[string](in, "glob"))
	case "Write":
		call.Action, call.Paths, call.Content = WriteFile, []string{in.required("file_path")}, in.required("content")
	case "NotebookEdit":
		call.Action, call.Paths, call.Content = WriteFile, []string{in.required("notebook_path")}, member[string](in, "new_source")
	case "Edit":
		call.Action, call.Paths, call.Edits = EditFile, []string{in.required("file_path")}, []Edit{in.edit()}
	case "MultiEdit":
		call.Action, call.Paths = EditFile, []string{in.required("file_path")}
		for _, in.object = range member[[]object](in, "edits") {
			call.Edits = append(call.Edits, in.edit())
		}
	default:
		if strings.HasPrefix(call.Tool, brokerPrefix) {
			return // its paths lie in a named folder, and the broker judges them
		}
		// Other tools, MCP servers' among them, are free to give these names any type.
		lenient := &input{object: in.object}
		for _, key := range []string{"file_path", "notebook_path", "path", "scriptPath", "url"} {
			if path := member[string](lenient, key); path != "" && (key != "url" || strings.HasPrefix(path, "file://")) {
				call.Paths = append(call.Paths, strings.TrimPrefix(path, "file://"))
			}
		}
	}
}

func searched(dir, pattern string) []string {
	dir = cmp.Or(dir, ".")
	if pattern != "" && !filepath.IsAbs(pattern) && pattern[0] != '~' {
		pattern = dir + "/" + pattern
	}
	return []string{dir, cmp.Or(pattern, dir)}
}

func (in *input) edit() Edit {
	return Edit{in.required("old_string"), in.required("new_string"), member[bool](in, "replace_all")}
}

func (in *input) required(key string) string {
	if raw := in.object[key]; raw == nil || string(raw) == "null" {
		in.err = cmp.Or(in.err, fmt.Errorf("tool_input lacks %s", key))
	}
	return member[string](in, key)
}

func member[T string | bool | []object](in *input, key string) (value T) {
	if raw := in.object[key]; raw != nil && json.Unmarshal(raw, &value) != nil {
		in.err = cmp.Or(in.err, fmt.Errorf("%s in tool_input has the wrong type", key))
	}
	return value
}
