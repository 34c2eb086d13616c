package kube

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"orch/internal/fault"
	"orch/internal/launch"
	"orch/internal/userfile"
	"orch/internal/work"
)

const (
	namePrefix    = "orch-"
	containerName = "worker"

	projectLabel = "orch/project"
	taskLabel    = "orch/task"
	attemptLabel = "orch/attempt"

	maxTemplate = 256 << 10
)

func podName(p launch.Place) string { return namePrefix + p.ID() }

// others are the fields that orch has no view on. They pass through, and the cluster judges them.
type others = map[string]any

type manifest struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string `yaml:"kind"`
	Metadata   struct {
		Name        string            `yaml:"name"`
		Labels      map[string]string `yaml:"labels"`
		Annotations map[string]string `yaml:"annotations,omitempty"`
		Others      others            `yaml:",inline"`
	} `yaml:"metadata"`
	Spec   podSpec `yaml:"spec"`
	Others others  `yaml:",inline"`
}

type podSpec struct {
	Containers    []container `yaml:"containers"`
	RestartPolicy string      `yaml:"restartPolicy"`
	Deadline      int64       `yaml:"activeDeadlineSeconds"`
	Token         bool        `yaml:"automountServiceAccountToken"`
	ServiceLinks  bool        `yaml:"enableServiceLinks"`
	Security      security    `yaml:"securityContext"`
	Others        others      `yaml:",inline"`
}

type container struct {
	Name          string   `yaml:"name"`
	Image         string   `yaml:"image"`
	Command       []string `yaml:"command"`
	Args          []string `yaml:"args,omitempty"`
	RestartPolicy string   `yaml:"restartPolicy,omitempty"`
	LastWords     string   `yaml:"terminationMessagePolicy"`
	Security      security `yaml:"securityContext"`
	Others        others   `yaml:",inline"`
}

// security is the securityContext of a pod or of a container.
type security struct {
	NonRoot *bool  `yaml:"runAsNonRoot,omitempty"`
	User    *int64 `yaml:"runAsUser,omitempty"`
	Others  others `yaml:",inline"`
}

func (s security) allowsRoot() bool {
	return s.NonRoot != nil && !*s.NonRoot || s.User != nil && *s.User == 0
}

// fillIn sets the fields that the user has not.
func (s *security) fillIn(defaults others) {
	maps.Copy(defaults, s.Others)
	s.Others = defaults
}

// manifest is the user's template, with orch's part filled in. By default it meets the restricted Pod Security Standard.
func (n Namespace) manifest(c launch.Claim) ([]byte, error) {
	m, err := n.template()
	if err != nil {
		return nil, err
	}
	m.APIVersion, m.Kind, m.Metadata.Name = "v1", "Pod", podName(c.Place)
	m.Metadata.Labels["app.kubernetes.io/managed-by"], m.Metadata.Labels[projectLabel] = "orch", c.Project
	if c.Task != "" {
		m.Metadata.Labels[taskLabel], m.Metadata.Labels[attemptLabel] = labelValue(c.Task), strconv.Itoa(c.Attempt)
	}

	spec, worker := &m.Spec, &m.Spec.Containers[0]
	spec.RestartPolicy, spec.Deadline = "Never", cmp.Or(spec.Deadline, int64(c.Within.Seconds()))
	spec.Security.NonRoot = new(true)
	spec.Security.fillIn(others{"seccompProfile": others{"type": "RuntimeDefault"}})
	worker.Name, worker.Command = containerName, append([]string{"orch"}, c.KeepArgs()...)
	worker.LastWords = "FallbackToLogsOnError" // so that no right to read logs is needed
	worker.Security.fillIn(others{"allowPrivilegeEscalation": false, "capabilities": others{"drop": []string{"ALL"}}})
	return yaml.Marshal(m)
}

// template is read for each pod, so that a change to it needs no new hub.
func (n Namespace) template() (m manifest, err error) {
	file, text := userfile.File{Name: n.Template, Code: fault.InvalidConfig, Limit: maxTemplate}, ""
	if n.Template != "" {
		if text, err = file.ReadText(n.Template); err != nil {
			return m, err
		}
	}
	documents := yaml.NewDecoder(strings.NewReader(text))
	var document yaml.Node
	if err = documents.Decode(&document); err == nil {
		datesAsText(&document)
		err = document.Decode(&m)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return m, file.Errorf(0, "it is no pod's manifest: %s", strings.Join(strings.Fields(err.Error()), " ")).Then("write it as for `kubectl create`")
	}
	var more any
	if err := documents.Decode(&more); more != nil || err != nil && !errors.Is(err, io.EOF) {
		return m, file.Errorf(0, "it holds more than one document").Then("keep only the pod, and create the rest with kubectl")
	}
	if m.Metadata.Labels == nil {
		m.Metadata.Labels = map[string]string{}
	}
	if len(m.Spec.Containers) == 0 {
		m.Spec.Containers = []container{{}}
	}
	m.Spec.Containers[0].Image = cmp.Or(n.Image, m.Spec.Containers[0].Image)
	if flaw, next := m.flaw(); flaw != "" {
		return m, file.Errorf(0, "%s", flaw).Then("%s", next)
	}
	return m, nil
}

// datesAsText keeps a value such as 2023-06-01 as it was written, as kubectl does. It would otherwise gain a time of day.
func datesAsText(n *yaml.Node) {
	if n.Tag == "!!timestamp" {
		n.Tag = "!!str"
	}
	for _, child := range n.Content {
		datesAsText(child)
	}
}

// flaw finds what orch would otherwise have to overrule in silence.
func (m manifest) flaw() (flaw, next string) {
	spec, worker := m.Spec, m.Spec.Containers[0]
	switch {
	case cmp.Or(m.Kind, "Pod") != "Pod":
		return fmt.Sprintf("its kind is %s", userfile.Quote(m.Kind)), "give the manifest of a Pod"
	case len(spec.Containers) > 1:
		return "a second container would keep the pod running after its worker", "list it under initContainers, with `restartPolicy: Always`"
	case worker.Image == "":
		return "the pod has no image", "give `image` in the launcher, or in the template's container"
	case len(worker.Command)+len(worker.Args) > 0:
		return "the container's command is orch's own", "remove `command` and `args`; a project's `setup` prepares each tree"
	case cmp.Or(spec.RestartPolicy, "Never") != "Never" || cmp.Or(worker.RestartPolicy, "Never") != "Never":
		return "only orch may restart a worker", "remove `restartPolicy`"
	case spec.Token:
		return "a worker gets no service-account token", "remove `automountServiceAccountToken`"
	case spec.Security.allowsRoot() || worker.Security.allowsRoot():
		return "a worker does not run as root", "remove `runAsNonRoot`, and give `runAsUser` another number than 0"
	}
	return "", ""
}

var notInLabel = work.Pattern(`[^A-Za-z0-9_.-]+`)

// labelValue is as much of the text as a label can hold.
func labelValue(text string) string {
	text = notInLabel().ReplaceAllString(text, "-")
	return strings.Trim(text[:min(len(text), 63)], "-_.")
}
