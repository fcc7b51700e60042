package gate

import (
	"context"
	"strings"

	"github.com/shoal-fleet/shoal/protocol"
)

// Fault is an object that holds a release back.
type Fault struct {
	Group     string `json:"group"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Health    string `json:"health"`
	Message   string `json:"message"`
}

// Blame adds the objects at fault to each target that is not ready. It does what
// it can, and returns the first reason that it could not do more.
func (g *Gate) Blame(ctx context.Context, r *Report) error {
	return r.each(ctx, func(ctx context.Context, t *Target) error {
		if t.Ready {
			return nil
		}
		tree, err := g.Hub.GetTree(ctx, &protocol.GetTreeRequest{App: t.App, Cluster: t.Cluster})
		if err != nil {
			return err
		}
		for _, n := range tree.Nodes {
			if status := n.GetHealth().GetStatus(); status != "" && status != healthy {
				t.Faults = append(t.Faults, Fault{n.Group, n.Kind, n.Namespace, n.Name, status, n.Health.Message})
			}
		}
		for _, image := range g.Images {
			pods, err := g.outdatedPods(ctx, t, image)
			if err != nil {
				return err
			}
			for _, pod := range pods {
				message := "runs " + strings.Join(image.others(pod.Images), ", ")
				t.Faults = append(t.Faults, Fault{pod.Group, pod.Kind, pod.Namespace, pod.Name, pod.GetHealth().GetStatus(), message})
			}
		}
		return nil
	})
}
