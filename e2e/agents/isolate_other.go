//go:build !linux

package agents

import "errors"

func isolate() error { return errors.New("only Linux has network namespaces") }
