package config

import (
	"cmp"

	"orch/internal/launch"
	"orch/internal/launch/kube"
	"orch/internal/plan"
	"orch/internal/proc"
	"orch/internal/userfile"
	"orch/internal/work"
)

const defaultPods = 20

type kubernetesEntry struct {
	Context   string `json:"context" jsonschema:"The context of kubectl that names the cluster and you"`
	Namespace string `json:"namespace" jsonschema:"Where the pods go; by default, orch"`
	Image     string `json:"image" jsonschema:"It holds this version of orch, git, the agents and your tools; by default, the template's"`
	Template  string `json:"template" jsonschema:"A file with a pod's manifest, for resources, a node selector, Secrets and the like"`
	Pods      int    `json:"pods" jsonschema:"How many of a project's workers it takes at once; by default, 20"`
}

var namespaceName = work.Pattern(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)

func (e *kubernetesEntry) resolve(file *userfile.File, line int, env proc.Env) (sites, error) {
	namespace := cmp.Or(e.Namespace, "orch")
	switch {
	case e.Context == "":
		return nil, file.Errorf(line, "`kubernetes` has no context").Then("write one that `kubectl config get-contexts` lists")
	case e.Image == "" && e.Template == "":
		return nil, file.Errorf(line, "`kubernetes` has no image").Then("give `image`, or a `template` that names one")
	case !namespaceName().MatchString(namespace):
		return nil, file.Errorf(file.Line(&e.Namespace), "%s cannot name a namespace", userfile.Quote(namespace)).Then("use small letters, digits and dashes")
	}
	if err := file.Count(&e.Pods, "pods", 4*plan.MaxJobs); err != nil {
		return nil, err
	}
	template, err := optionalPath(file, &e.Template, env)
	return func(_ string, env proc.Env) []launch.Site {
		transport := kube.Namespace{Context: e.Context, Name: namespace, Image: e.Image, Template: template, Env: env}
		return []launch.Site{{Transport: transport, Name: e.Context + "/" + namespace, Slots: cmp.Or(e.Pods, defaultPods)}}
	}, err
}
