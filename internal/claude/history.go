package claude

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"

	"cordon/internal/home"
	"cordon/internal/host"
	"cordon/internal/policy"
)

const (
	historyName   = "history.jsonl"
	maxPromptLine = 8 << 20
)

// historyMark says how far the host's history has been read for one work tree.
type historyMark struct {
	Version int
	Stamp   host.Stamp
	Newest  int64 // of the prompts copied; by time, since the client trims the file
}

// ImportHistory adds the prompts that the user typed in a project outside to those that the up arrow finds inside.
func (c Client) ImportHistory(ctx context.Context, h home.Home, root string) error {
	source, markName := filepath.Join(c.config, historyName), filepath.Join("history", host.Key(root))
	stamp := host.StampOf(source)
	if stamp == "" || !h.MayCopy(source) {
		return nil
	}
	unlock, err := host.Lock(filepath.Join(h.State, "history"))
	if err != nil {
		return err
	}
	defer unlock()
	data, _ := host.ReadFile(filepath.Join(h.State, markName), 1<<10) // none at first
	mark := decode[historyMark](data)
	if mark.Stamp == stamp {
		return nil
	}
	lines, newest, err := promptsSince(ctx, source, root, mark.Newest)
	if err == nil && len(lines) > 0 {
		err = appendInside(h, filepath.Join(configName, historyName), lines)
	}
	if errors.Is(err, context.Canceled) {
		return nil // the next launch does it
	} else if err != nil {
		return err
	}
	data, _ = json.Marshal(historyMark{1, stamp, newest})
	return host.WriteIn(h.State, markName, data)
}

func promptsSince(ctx context.Context, path, root string, since int64) (lines []byte, newest int64, err error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, since, err // such as a link to /dev/null
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, since, err
	}
	defer f.Close()
	newest = since
	for reader := bufio.NewReader(f); ctx.Err() == nil; {
		line, err := reader.ReadBytes('\n')
		if errors.Is(err, io.EOF) { // a last line without its end is still being written
			return lines, newest, nil
		} else if err != nil {
			return nil, since, err
		}
		prompt := decode[struct {
			Project   string
			Timestamp int64
		}](line)
		if prompt.Timestamp > since && len(line) <= maxPromptLine && policy.Within(filepath.Clean(prompt.Project), root) {
			lines, newest = append(lines, line...), max(newest, prompt.Timestamp)
		}
	}
	return nil, since, ctx.Err()
}

func appendInside(h home.Home, name string, data []byte) error {
	root, err := os.OpenRoot(h.Dir())
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	f, _, err := host.OpenRegular(root, name, os.O_WRONLY|os.O_APPEND|os.O_CREATE)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return errors.Join(err, f.Close())
}
