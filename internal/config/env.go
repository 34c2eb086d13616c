package config

import (
	"maps"
	"slices"
	"strings"

	"orch/internal/userfile"
	"orch/internal/work"
)

var variableName = work.Pattern(`^[A-Za-z_][A-Za-z0-9_]*$`)

func validateEnv(file *userfile.File, env *map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(*env)) {
		line := file.KeyLine(env, name)
		switch {
		case !variableName().MatchString(name):
			return file.Errorf(line, "%s is not a valid variable name", userfile.Quote(name)).
				Then("write `NAME: value`, with only letters, digits and _ in the name, and no digit first")
		case strings.HasPrefix(name, "ORCH_"):
			return file.Errorf(line, "%s cannot be set: names that start with ORCH_ are orch's own", userfile.Quote(name)).Then("choose another name")
		}
	}
	return nil
}
