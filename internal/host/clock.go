package host

import (
	"os"
	"path/filepath"
	"time"
)

// The stress tests link a copy of cordon whose clock is moved by a file in home.
var clockFile = ""

// Now is the time by which grants run out.
func Now() time.Time {
	if clockFile == "" {
		return time.Now()
	}
	text, _ := os.ReadFile(filepath.Join(os.Getenv("HOME"), clockFile))
	shift, _ := time.ParseDuration(string(text))
	return time.Now().Add(shift)
}
