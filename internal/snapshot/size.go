package snapshot

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Size is a number of bytes.
type Size int64

const (
	// DefaultLimit is the most that a snapshot holds, unless the user sets another.
	DefaultLimit Size = 2 << 30
	maxLimit     Size = 1 << 40
	units             = "KMGT"
)

// ofOneFile keeps a video or a disk image from being copied at every change.
func (limit Size) ofOneFile() Size { return limit / 8 }

// ParseSize reads a size such as 500M, 2GiB or 1.5 GB. All units count in 1024s.
func ParseSize(text string) (Size, error) {
	number, scale := strings.TrimSuffix(strings.TrimSuffix(strings.ToUpper(strings.TrimSpace(text)), "B"), "I"), 1.0
	for i, unit := range units {
		if rest, ok := strings.CutSuffix(number, string(unit)); ok {
			number, scale = rest, math.Pow(1024, float64(i+1))
			break
		}
	}
	value, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if value *= scale; err != nil || !(value == 0 || value >= 1<<20 && value <= float64(maxLimit)) {
		return 0, fmt.Errorf("%.40q is not 0 or a size from 1M to 1T, such as 500M or 4G", text)
	}
	return Size(value), nil
}

func (s Size) String() string {
	value, unit := float64(s), "bytes"
	for _, next := range units {
		if value >= 1024 {
			value, unit = value/1024, string(next)+"iB"
		}
	}
	return strconv.FormatFloat(math.Round(value*10)/10, 'f', -1, 64) + " " + unit
}
