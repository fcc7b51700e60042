package digest

import (
	"fmt"
	"math/rand/v2"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func randomPod(random *rand.Rand) *corev1.Pod {
	oneIn := func(n int) bool { return random.IntN(n) == 0 }
	amounts := func() corev1.ResourceList {
		if oneIn(5) {
			return nil
		}
		list := corev1.ResourceList{}
		if !oneIn(6) {
			list[corev1.ResourceCPU] = *resource.NewMilliQuantity(50*random.Int64N(8), resource.DecimalSI)
		}
		if !oneIn(6) {
			list[corev1.ResourceMemory] = *resource.NewQuantity(random.Int64N(8)<<26, resource.BinarySI)
		}
		return list
	}
	resized := func(asked corev1.ResourceList) corev1.ResourceList {
		if oneIn(8) {
			return amounts()
		}
		return asked
	}
	pod := &corev1.Pod{}
	for i := range 1 + random.IntN(5) {
		c := corev1.Container{Name: fmt.Sprint("c", i), Resources: corev1.ResourceRequirements{Requests: amounts()}}
		containers, statuses := &pod.Spec.Containers, &pod.Status.ContainerStatuses
		if i > 0 && oneIn(2) {
			if containers, statuses = &pod.Spec.InitContainers, &pod.Status.InitContainerStatuses; oneIn(2) {
				c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
			}
		}
		if *containers = append(*containers, c); !oneIn(4) {
			*statuses = append(*statuses, corev1.ContainerStatus{
				Name: c.Name, AllocatedResources: resized(c.Resources.Requests), Resources: &corev1.ResourceRequirements{Requests: resized(c.Resources.Requests)},
			})
		}
	}
	if oneIn(10) {
		pod.Spec.Overhead = amounts()
	}
	if oneIn(10) {
		pod.Spec.Resources = &corev1.ResourceRequirements{Requests: amounts()}
	}
	if oneIn(5) {
		pod.Status.AllocatedResources, pod.Status.Resources = amounts(), &corev1.ResourceRequirements{Requests: amounts()}
	}
	if oneIn(10) {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodResizePending, Reason: corev1.PodReasonInfeasible}}
	}
	return pod
}

func TestRequestsEqualTheSchedulers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 5000 {
		pod := randomPod(random)
		cpu, memory := podRequests(pod)
		if wantCPU, wantMemory := schedulersRequests(pod); cpu != wantCPU || memory != wantMemory {
			t.Fatalf("got %d and %d, want %d and %d, for %v", cpu, memory, wantCPU, wantMemory, pod)
		}
	}
}
