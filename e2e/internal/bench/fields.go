package bench

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/shoal-fleet/shoal/agent/livestate"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	deepValue  = "250m"
	deepFilter = `object.spec.containers[0].resources.requests.cpu == "` + deepValue + `"`
)

// measureDeepFilter holds a search against decoding each Pod's JSON to maps. The latter is given its JSON ready and unpacked.
func (s *shoal) measureDeepFilter(ctx context.Context, figures map[string]float64) error {
	pods, err := s.podManifests(ctx)
	if err != nil {
		return err
	}
	query, err := livestate.NewQuery(&protocol.SearchRequest{Kind: "Pod", Filter: deepFilter, CountBy: "kind"})
	if err != nil {
		return err
	}
	var found [2]int
	for i, way := range []struct {
		figure string
		count  func() (int, error)
	}{
		{"deepFilterMicrosPerPod", func() (int, error) {
			page, err := s.cache.Search(ctx, query, nil, 0)
			if err != nil {
				return 0, err
			}
			return int(page.Counts["Pod"]), nil
		}},
		{"decodeToMapsMicrosPerPod", func() (int, error) { return countByDecoding(pods) }},
	} {
		runtime.GC()
		start, cpu, passes := time.Now(), cpuTime(), 0
		for ; time.Since(start) < time.Second; passes++ {
			found[i], err = way.count()
			if err != nil {
				return err
			}
		}
		figures[way.figure] = float64((cpuTime() - cpu).Microseconds()) / float64(passes*len(pods))
	}
	if found[0] != found[1] || found[0] == 0 {
		return fmt.Errorf("the deep filter matched %d Pods, and decoding found %d", found[0], found[1])
	}
	return nil
}

func (s *shoal) podManifests(ctx context.Context) (pods [][]byte, _ error) {
	query, err := livestate.NewQuery(&protocol.SearchRequest{Kind: "Pod", Manifests: true})
	if err != nil {
		return nil, err
	}
	for pod, err := range s.cache.Resources(ctx, query) {
		if err != nil {
			return nil, err
		}
		pods = append(pods, []byte(pod.ManifestJson))
	}
	return pods, nil
}

func countByDecoding(pods [][]byte) (count int, _ error) {
	for _, text := range pods {
		var pod map[string]any
		if err := json.Unmarshal(text, &pod); err != nil {
			return 0, err
		}
		containers, _, _ := unstructured.NestedFieldNoCopy(pod, "spec", "containers")
		first := containers.([]any)[0].(map[string]any)
		if cpu, _, _ := unstructured.NestedString(first, "resources", "requests", "cpu"); cpu == deepValue {
			count++
		}
	}
	return count, nil
}
