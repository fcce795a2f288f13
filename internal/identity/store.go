package identity

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"cordon/internal/host"
	"cordon/internal/voice"
)

const (
	storeVersion = 1
	maxStore     = 16 << 20
)

// store is the form of the approvals and of the reviewed report.
type store[T any] struct {
	Version int `json:"version"`
	Entries []T `json:"entries"`
}

// loadStore refuses a field that it does not know, which might narrow an approval.
func loadStore[T any](path string) ([]T, error) {
	data, err := host.ReadFile(path, maxStore)
	if err != nil {
		return nil, err
	}
	var s store[T]
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	switch err = decoder.Decode(&s); {
	case s.Version > storeVersion:
		return nil, voice.Advise(fmt.Errorf("%s has format version %d, from a newer cordon", path, s.Version), "update cordon")
	case err != nil:
	case s.Version != storeVersion:
		err = errors.New("it has no format version")
	case len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0:
		err = errors.New("there is text after its end")
	default:
		return s.Entries, nil
	}
	return nil, damaged(path, err)
}

func damaged(path string, err error) error {
	return voice.Advise(fmt.Errorf("%s is damaged: %w", path, err), "remove it, then run: cordon builds")
}

func saveStore[T any](path string, entries []T) error {
	data, err := json.MarshalIndent(store[T]{storeVersion, entries}, "", "\t")
	if err != nil {
		return err
	}
	return host.WriteFile(path, append(data, '\n'), 0o600)
}
