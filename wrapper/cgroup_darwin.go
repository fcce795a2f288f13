package wrapper

import "errors"

// ErrNoNetd is all that macOS has of the service.
var ErrNoNetd = errors.New("cordon-netd is for Linux")

// NetdVersion is for Linux alone.
func NetdVersion() (string, error) { return "", ErrNoNetd }
