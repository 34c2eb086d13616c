package promote

import "slices"

// sift returns those of the waiting that can land together, in order. They have passed as they
// are returned. Each of the others does not merge, or fails when put after those before it that land.
//
// merge leaves out what does not merge, and is asked again whenever a culprit is taken out, since
// the conflict may have been with that one. passes judges a leading part of what merge last returned.
func sift[T comparable](waiting []T, merge func([]T) ([]T, error), passes func([]T) (bool, error)) (good []T, err error) {
	// wary says that the last culprit came first. If all fail, as on a red base, each then costs one check and not a search.
	for wary := false; ; {
		chain, err := merge(waiting)
		if err != nil {
			return nil, err
		}
		began, bad := len(good), len(chain)+1 // the shortest part that is known to fail
		for len(good)+1 < bad {
			n := (len(good) + bad) / 2
			if wary && len(good) == began {
				n = began + 1
			} else if bad > len(chain) {
				n = len(chain)
			}
			switch ok, err := passes(chain[:n]); {
			case err != nil:
				return nil, err
			case ok:
				good = chain[:n]
			default:
				bad = n
			}
		}
		if bad > len(chain) {
			return good, nil
		}
		wary = len(good) == began
		waiting = slices.DeleteFunc(slices.Clone(waiting), func(t T) bool { return t == chain[bad-1] })
	}
}
