package drift

import (
	"fmt"
	"strings"
	"testing"
)

func pod(spec string) string { return `{"apiVersion":"v1","kind":"Pod","spec":{` + spec + `}}` }

func web(fields string) string {
	return `{"apiVersion":"apps/v1","kind":"Deployment","spec":{"template":{"spec":{"containers":[{"name":"web",` + fields + `}]}}}}`
}

func core(kind, fields string) string {
	return `{"apiVersion":"v1","kind":"` + kind + `",` + fields + `}`
}

func custom(spec string) string {
	return `{"apiVersion":"example.com/v1","kind":"Db","spec":{` + spec + `}}`
}

var cases = []struct{ name, target, live, want string }{
	{"defaults and empties", web(`"args":[],"tty":false,"resources":{}`), web(`"imagePullPolicy":"Always"`), ""},
	{"server metadata", core("Pod", `"metadata":{"uid":"a"},"status":{"phase":"x"}`), core("Pod", `"metadata":{"uid":"b"}`), ""},
	{"quantities", web(`"resources":{"limits":{"cpu":0.5,"memory":"1024Mi"}}`), web(`"resources":{"limits":{"cpu":"500m","memory":"1Gi"}}`), ""},
	{"env is text", web(`"env":[{"name":"cpu","value":"1000m"}]`), web(`"env":[{"name":"cpu","value":"1"}]`), `changed [name=web].env[name=cpu].value "1000m" "1"`},
	{"first env", web(`"image":"a"`), web(`"image":"a","env":[{"name":"A"}]`), `extra [name=web].env[name=A]  {"name":"A"}`},
	{"args", web(`"args":["a"]`), web(`"args":["a","b"]`), `changed [name=web].args ["a"] ["a","b"]`},
	{"meaningful false", pod(`"automountServiceAccountToken":false`), pod(``), `missing spec.automountServiceAccountToken false `},
	{"ports", core("Service", `"spec":{"clusterIP":"","ports":[{"port":53,"protocol":"UDP"},{"port":53}]}`),
		core("Service", `"spec":{"clusterIP":"10.0.0.1","ports":[{"port":53,"protocol":"TCP"},{"port":53,"protocol":"UDP"}]}`), ""},
	{"injected", pod(`"volumes":[{"name":"a"}],"tolerations":[{"key":"a"}]`),
		pod(`"volumes":[{"name":"kube-api-access-x"},{"name":"a"}],"tolerations":[{"key":"node.kubernetes.io/not-ready"},{"key":"a"}]`), ""},
	{"data keys", core("ConfigMap", `"data":{"a":""}`), core("ConfigMap", `"data":{"b.c":"1"}`), `missing data.a "" ; extra data["b.c"]  "1"`},
	{"custom", custom(`"n":1.0,"users":[{"name":"a"},{"name":"b","id":9007199254740993}]`), custom(`"n":1,"users":[{"name":"b","id":9007199254740992},{"name":"a"}]`),
		`changed spec.users[name=b].id 9007199254740993 9007199254740992`},
	{"secret", core("Secret", `"data":{"a":"cmlnaHQ=","b":"cmlnaHQ="},"stringData":{"b":"wrong","c":"x"},"stringdata":{"e":"x"}`),
		core("Secret", `"data":{"a":"++++++++","b":"++++++++","d":"++++++++"}`), `changed data.b  ; missing data.c  ; extra data.d  ; missing stringdata  `},
}

func TestCompare(t *testing.T) {
	for _, c := range cases {
		found, err := Compare([]byte(c.target), []byte(c.live), func(_ string, value []byte) bool { return string(value) == "right" })
		var lines []string
		for _, d := range found {
			lines = append(lines, fmt.Sprintf("%s %s %s %s", d.Change, strings.TrimPrefix(d.Path, "spec.template.spec.containers"), d.Target, d.Live))
		}
		if got := strings.Join(lines, "; "); err != nil || got != c.want {
			t.Errorf("%s: got %q, %v; want %q", c.name, got, err, c.want)
		}
	}
}

func TestSecretWithoutMatcher(t *testing.T) {
	live := []byte(core("Secret", `"data":{"a":"++++++++"}`))
	if found, err := Compare([]byte(core("Secret", `"stringData":{"a":"x"}`)), live, nil); err != nil || len(found) > 0 {
		t.Errorf("got %v, %v; want only keys compared", found, err)
	}
	if _, err := Compare([]byte(core("Secret", `"data":{"a":"planted!"}`)), live, nil); err == nil || strings.Contains(err.Error(), "planted") {
		t.Errorf("got %v; want an error without the value", err)
	}
}

func FuzzCompare(f *testing.F) {
	for _, c := range cases {
		f.Add(c.target, c.live)
	}
	f.Fuzz(func(t *testing.T, target, live string) {
		_, _ = Compare([]byte(target), []byte(live), nil)
		if found, _ := Compare([]byte(live), []byte(live), nil); len(found) > 0 && !strings.Contains(live, "stringData") {
			t.Errorf("an object differs from itself: %v", found)
		}
	})
}
