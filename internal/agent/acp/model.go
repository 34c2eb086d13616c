package acp

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"orch/internal/work"
)

// openedSession tells of models as an option of the session or, in older agents, by themselves.
type openedSession struct {
	SessionID     string
	ConfigOptions []struct {
		ID, Category, CurrentValue string
		Options                    []choice
	}
	Models struct {
		CurrentModelID  string
		AvailableModels []choice
	}
}

// A choice is a model, or a group of them.
type choice struct {
	Value, ModelID, Name string
	Options              []choice
}

func (c choice) id() string { return cmp.Or(c.Value, c.ModelID) }

// models returns the id of the option that picks one, which older agents lack, the one in use, and all on offer.
func (o openedSession) models() (option, current string, offered []choice) {
	for _, c := range o.ConfigOptions {
		if c.Category != "model" {
			continue
		}
		for _, entry := range c.Options {
			if offered = append(offered, entry.Options...); entry.Options == nil {
				offered = append(offered, entry)
			}
		}
		return c.ID, c.CurrentValue, offered
	}
	return "", o.Models.CurrentModelID, o.Models.AvailableModels
}

type choiceParams struct {
	SessionID string `json:"sessionId"`
	ConfigID  string `json:"configId,omitempty"`
	Value     string `json:"value,omitempty"`
	ModelID   string `json:"modelId,omitempty"`
}

// useModel makes sure of the model, since an agent may put its default in place of one that it does not know.
// One that has a flag for it is never asked to switch, because it would save the choice as the user's own.
func (s *session) useModel(ctx context.Context, model string, opened openedSession) error {
	option, current, offered := opened.models()
	named := func(c choice) bool {
		id := c.id()
		return id == model || strings.EqualFold(c.Name, model) || strings.HasSuffix(id, ":"+model) || strings.HasPrefix(id, model+"(")
	}
	flagged := s.profile.Model != ""
	if model == "" || current == model || flagged && current == "" ||
		slices.ContainsFunc(offered, func(c choice) bool { return c.id() == current && named(c) }) {
		return nil
	}
	i := slices.IndexFunc(offered, named)
	if i < 0 || flagged {
		ids := make([]string, len(offered))
		for i, c := range offered {
			ids[i] = c.id()
		}
		return fmt.Errorf("agent %s will not use the model %q; it offers %s", s.name, model, cmp.Or(work.List(ids), "no choice"))
	}
	id := offered[i].id()
	method, params := "session/set_config_option", choiceParams{SessionID: s.id, ConfigID: option, Value: id}
	if option == "" {
		method, params = "session/set_model", choiceParams{SessionID: s.id, ModelID: id}
	}
	var now openedSession
	err := s.call(ctx, method, params, &now)
	if _, current, _ := now.models(); err == nil && current != "" && current != id {
		err = fmt.Errorf("it chose %q", current)
	}
	if err != nil {
		return fmt.Errorf("agent %s will not use the model %q: %w", s.name, model, err)
	}
	return nil
}
