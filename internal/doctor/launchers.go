package doctor

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"orch/internal/config"
	"orch/internal/launch"
	"orch/internal/proc"
	"orch/internal/work"
)

// examineLaunchers asks all sites at once.
func examineLaunchers(ctx context.Context, user config.User, env proc.Env) []Finding {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	orch, _ := os.Executable() // a site says if it is missing
	var subjects []string
	var sites []launch.Site
	for _, name := range slices.Sorted(maps.Keys(user.Launchers)) {
		for _, site := range user.Launchers[name].Sites(orch, env) {
			subjects, sites = append(subjects, "launcher "+work.Where(name, site.Name)), append(sites, site)
		}
	}
	findings := make([]Finding, len(sites))
	var asking sync.WaitGroup
	for i, site := range sites {
		asking.Go(func() {
			detail, err := site.Examine(ctx)
			findings[i] = newFinding(subjects[i], fmt.Sprintf("%s; %s", detail, work.Count(site.Slots, "slot")), err, Warning)
		})
	}
	asking.Wait()
	return findings
}
