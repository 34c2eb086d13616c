package taskcontrol

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

type sample struct {
	text  string
	fresh func() Validator
}

func sampleOf[T any, P interface {
	*T
	Validator
}](text string) sample {
	return sample{text, func() Validator { return P(new(T)) }}
}

func samples() []sample {
	return []sample{
		sampleOf[Capabilities](capsJSON), sampleOf[InspectionCapabilities](inspectJSON), sampleOf[Snapshot](taskJSON),
		sampleOf[TurnContext](turnJSON), sampleOf[InvocationResult](resultJSON), sampleOf[Receipt](receiptJSON),
		sampleOf[SearchResult](searchJSON), sampleOf[RunCompletion](endJSON), sampleOf[Session](sessionJSON),
		sampleOf[TokenResponse](tokenJSON),
		sampleOf[TurnRequest](`{"client_conversation_id":"c","client_turn_id":"t","user_message_id":"m","user_input":"hi","task_binding":` + bindingJSON + `}`),
	}
}

func TestSamplesRoundTrip(t *testing.T) {
	for _, s := range samples() {
		v := s.fresh()
		ok(t, DecodeRequest([]byte(s.text), v))
		out, err := json.Marshal(v)
		ok(t, err)
		equal(t, string(out), s.text)
	}
	out, _ := json.Marshal(SearchResult{SchemaSearch, scope, nil})
	equal(t, string(out), searchJSON)
	out, _ = json.Marshal(NewCapabilities(ModeRequired))
	equal(t, string(out), capsJSON)
}

// objects lists the objects in v whose fields the wire format declares.
func objects(v any) (found []map[string]any) {
	switch v := v.(type) {
	case map[string]any:
		if len(v) > 0 {
			found = append(found, v)
		}
		for _, key := range slices.Sorted(maps.Keys(v)) {
			if key != "input_schema" {
				found = append(found, objects(v[key])...)
			}
		}
	case []any:
		for _, item := range v {
			found = append(found, objects(item)...)
		}
	}
	return found
}

func TestOneFaultAnywhereIsRefused(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for _, s := range samples() {
			var root any
			_ = json.Unmarshal([]byte(s.text), &root)
			object := rapid.SampledFrom(objects(root)).Draw(t, "object")
			key := rapid.SampledFrom(slices.Sorted(maps.Keys(object))).Draw(t, "key")
			value, optional := object[key], key == "task_binding"
			asRequest, asResponse := false, false
			switch rapid.SampledFrom([]string{"drop", "case", "add", "null", "type", "repeat"}).Draw(t, "fault") {
			case "drop":
				delete(object, key)
				asRequest, asResponse = optional, optional
			case "case":
				delete(object, key)
				object[strings.ToUpper(key)], asResponse = value, optional
			case "add":
				object["extra"], asResponse = "leak", true
			case "null":
				object[key] = nil
				asRequest = value == nil || key == "max_write_calls"
				asResponse = asRequest
			case "type":
				object[key] = rapid.SampledFrom([]any{-1, 1.5, 1 << 53, []any{nil}}).Draw(t, "value")
			case "repeat":
				object["twin"] = value
			}
			data, _ := json.Marshal(root)
			data = []byte(strings.Replace(string(data), `"twin"`, `"`+key+`"`, 1))
			v := s.fresh()
			if err := DecodeRequest(data, v); (err == nil) != asRequest {
				t.Fatalf("request %s: %v", data, err)
			}
			if err := DecodeResponse(data, v); (err == nil) != asResponse {
				t.Fatalf("response %s: %v", data, err)
			}
			if out, _ := json.Marshal(v); strings.Contains(string(out), "leak") {
				t.Fatalf("an unknown field was kept: %s", out)
			}
		}
	})
}

func FuzzDecode(f *testing.F) {
	for _, s := range samples() {
		f.Add([]byte(s.text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, s := range samples() {
			if v := s.fresh(); DecodeResponse(data, v) == nil {
				out, err := marshal(v)
				ok(t, err)
				ok(t, DecodeResponse(out, s.fresh()))
			}
		}
	})
}

func TestNamesAgreeWithTheirPatterns(t *testing.T) {
	for pattern, is := range map[string]func(string) bool{
		`[0-9a-fA-F]{8}-[0-9a-fA-F]{4}-[1-5][0-9a-fA-F]{3}-[89abAB][0-9a-fA-F]{3}-[0-9a-fA-F]{12}`: IsUUID,
		`[0-9a-f]{64}`: IsHex64, `[a-z0-9][a-z0-9_-]{1,63}`: IsSlug, `[A-Za-z_][A-Za-z0-9_]{0,63}`: IsTool, `[A-Za-z0-9][A-Za-z0-9_.:-]{0,127}`: IsID,
	} {
		whole := regexp.MustCompile(`^` + pattern + `$`)
		rapid.Check(t, func(t *rapid.T) {
			s := rapid.StringMatching(pattern).Draw(t, "valid")
			at := rapid.IntRange(0, len(s)-1).Draw(t, "at")
			put := rapid.SampledFrom([]string{"", "7", "G", "-", "_", ".", "\n", "é", "aa", strings.Repeat("a", 64)}).Draw(t, "put")
			for _, s := range []string{s, s[:at] + put + s[at+1:]} {
				if is(s) != whole.MatchString(s) {
					t.Fatalf("%q against %s", s, pattern)
				}
			}
		})
	}
	equal(t, IsUUID(edit(taskID, "4d07", "7d07")) || IsWorkspace("auto"), false)
}

func TestTimes(t *testing.T) {
	for text, valid := range map[string]bool{
		"2027-01-04T09:30:12.250Z": true, "2027-01-04T09:30:12Z": true, "2027-01-04T09:30:12.2Z": true,
		"2027-01-04T09:30:12.2500Z": false, "2027-01-04T9:30:12.25Z": false, "2027-01-04T09:30:12,25Z": false,
		"2027-02-30T09:30:12Z": false, "0999-01-04T09:30:12Z": false, "2027-01-04T09:30:12+00:00": false, "": false,
	} {
		if _, err := ParseTime(text); (err == nil) != valid {
			t.Errorf("%q: %v", text, err)
		}
	}
	out, _ := json.Marshal(Time{time.Date(2027, 1, 4, 10, 30, 12, 250_999_999, time.FixedZone("", 3600))})
	equal(t, string(out), when)
}

func TestRequestLimits(t *testing.T) {
	turn := func(input, more string) error {
		return DecodeRequest([]byte(`{"client_conversation_id":"c","client_turn_id":"t","user_message_id":"m","user_input":"`+input+`"`+more+`}`), new(TurnRequest))
	}
	full := strings.Repeat("😀", MaxUserInput/2)
	ok(t, turn(full, `,"renderers":[],"page_context":{}`))
	for _, input := range []string{full + "x", ` \n`, `a\u0007`, "\xff", `a"} {"b":"`} {
		equal(t, turn(input, "") != nil, true)
	}
	equal(t, RequestCode(turn("a", `,"page_context":{"a":"`+full+`"}`)), CodePageContextTooLarge)
	equal(t, RequestCode(DecodeRequest([]byte(`{"grant_type":"password","client_app_id":"ab","refresh_token":"r"}`), new(TokenRequest))), CodeUnsupportedGrantType)
	equal(t, DecodeResponse([]byte(edit(resultJSON, `"ok"`, `"approval_id":0,"ok"`)), new(InvocationResult)) != nil, true)
	ok(t, DecodeRequest([]byte(`{"limit":3.0}`), new(SearchRequest)))
	equal(t, TruncateUTF16("a😀b", 2), "a")
}
