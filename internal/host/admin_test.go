package host

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"orch/internal/work"
	tc "orch/taskcontrol"
)

func TestAPageEndsBySize(t *testing.T) {
	var list AdminList
	at := tc.NewTime(now())
	for i := range 20 {
		view := AdminView{Members: []work.Member{{Tools: []string{strings.Repeat("x", 100<<10)}}}, CreatedAt: at, UpdatedAt: at}
		view.TaskID = strconv.Itoa(i)
		list.Items = append(list.Items, view)
	}
	page := list.fitted()
	if data, err := json.Marshal(page); err != nil || len(data) > tc.MaxResponseBytes || len(page.Items) != 10 || *page.Next != "9" {
		t.Errorf("the page has %d items in %d bytes: %v", len(page.Items), len(data), err)
	}
}
