//go:build !failpoints

package failpoint

// Pass does nothing in a release build.
func (Point) Pass() {}
