package drift

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"strings"
	"sync"

	"sigs.k8s.io/yaml"

	"github.com/shoal-fleet/shoal/internal/image"
)

//go:embed defaults.yaml
var defaultsFile []byte

// constantDefaults is keyed by shape.id.
var constantDefaults = sync.OnceValue(func() map[string]any {
	var byType map[string]Object
	data, err := yaml.YAMLToJSON(defaultsFile)
	if err == nil {
		err = decodeExactly(data, &byType)
	}
	if err != nil {
		panic(err) // the file is constant
	}
	defaults := map[string]any{}
	for typeName, fields := range byType {
		for name, value := range fields {
			defaults[typeName+"."+name] = value
		}
	}
	return defaults
})

// defaultOf returns what the server puts in a field that the target leaves out, or nil.
func (c *comparison) defaultOf(p *place) any {
	if p.isItem {
		return nil
	}
	// The default of the object around the field counts if the target leaves that out too, and for some built-in types in any case.
	around := p.parent.byDefault
	if around == nil && p.builtIn {
		around = constantDefaults()[p.parent.id]
	}
	value := cmp.Or(at(around, p.name), c.computedDefault(p), constantDefaults()[p.id])
	if value == nil && p.schema != nil {
		return p.schema.Default
	}
	return value
}

// computedDefault returns a default that depends on other fields, or nil.
func (c *comparison) computedDefault(p *place) any {
	beside := func(keys ...string) any { return at(p.parent.have, keys...) }
	switch p.id {
	case "Container.imagePullPolicy":
		return pullPolicy(p, "image")
	case "ImageVolumeSource.pullPolicy":
		return pullPolicy(p, "reference")
	case "ContainerPort.hostPort":
		// The Pod's spec is above the port, the ports, the container and the containers.
		return only(at(p.up(5).have, "hostNetwork") == true, beside("containerPort"))
	case "PodSpec.serviceAccountName":
		if alias := at(p.parent.want, "serviceAccount"); text(alias) != "" {
			return alias
		}
		return only(c.kind == "Pod", "default")
	case "ServicePort.targetPort":
		return beside("port")
	case "ServiceSpec.ipFamilyPolicy":
		return only(beside("clusterIP") == "None" && beside("selector") == nil && p.have == "RequireDualStack", p.have)
	case "JobSpec.backoffLimit":
		return only(beside("backoffLimitPerIndex") != nil, json.Number("2147483647"))
	case "JobSpec.podReplacementPolicy":
		return only(beside("podFailurePolicy") != nil, "Failed")
	case "ReplicationControllerSpec.selector":
		return beside("template", "metadata", "labels")
	case "NetworkPolicySpec.policyTypes":
		return only(beside("egress") != nil, []any{"Ingress", "Egress"})
	case "PersistentVolumeClaimSpec.dataSource":
		return beside("dataSourceRef")
	case "PersistentVolumeClaimSpec.dataSourceRef":
		return at(p.parent.want, "dataSource")
	}
	if p.parent.parent != nil && p.goType != nil {
		return c.entryDefault(p)
	}
	return c.untypedDefault(p)
}

// entryDefault returns the default of a map's entry, which is copied from another map.
func (c *comparison) entryDefault(p *place) any {
	from := func(field string) any { return at(p.up(2).have, field, p.name) }
	switch p.parent.id {
	case "ResourceRequirements.requests":
		return only(c.kind == "Pod", from("limits"))
	case "LimitRangeItem.default":
		return from("max")
	case "LimitRangeItem.defaultRequest":
		return cmp.Or(from("default"), from("min"))
	case "ObjectMeta.labels":
		inherits := c.kind == "Job.batch" || c.kind == "ReplicationController"
		return only(inherits && p.parent.is("metadata", "labels"), at(c.root.have, "spec", "template", "metadata", "labels", p.name))
	}
	return nil
}

// untypedDefault covers the built-in kinds that have no compiled type.
func (c *comparison) untypedDefault(p *place) any {
	kind := text(at(p.parent.have, "kind"))
	switch {
	case c.kind == apiServiceKind:
		return only(p.is("spec", "service", "port"), json.Number("443"))
	case c.kind != crdKind:
		return nil
	case p.is("spec", "names", "singular"):
		return strings.ToLower(kind)
	case p.is("spec", "names", "listKind"):
		return kind + "List"
	case p.is("spec", "conversion", "strategy"):
		return "None"
	}
	return only(p.is("spec", "conversion", "webhook", "clientConfig", "service", "port"), json.Number("443"))
}

// pullPolicy returns the live policy if it is the default for either side's image,
// since the server does not choose again when the image changes.
func pullPolicy(p *place, imageField string) any {
	wanted, live := text(at(p.parent.want, imageField)), text(at(p.parent.have, imageField))
	// If the user ignores the image, either policy may be its default.
	ignored := live == "" && p.have != "Never"
	return only(ignored || p.have == policyFor(live) || wanted != "" && p.have == policyFor(wanted), p.have)
}

func policyFor(reference string) string {
	if _, version := image.Version(reference); version == "latest" {
		return "Always"
	}
	return "IfNotPresent"
}

func only(condition bool, value any) any {
	if condition {
		return value
	}
	return nil
}
