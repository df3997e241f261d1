package move

import (
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
)

// situation is one workload at one instant: everything that decide needs.
type situation struct {
	census
	// surgeFloor applies to a pod that can be replaced first, and plainFloor to one that cannot.
	surgeFloor, plainFloor, ceiling int
	// baseline is how many available pods it should get back to.
	baseline int
	rolling  bool
	// noRoom is the consent to leave replacements Pending.
	noRoom bool
	// cramped says why an extra pod has no room; oldPodInTheWay, whether evicting first could make some.
	cramped        string
	oldPodInTheWay bool
	// leaving are its live pods on the nodes being emptied: detached ones first, then in order of urgency.
	leaving []candidate
}

// candidate is a pod that has to go.
type candidate struct {
	pod                        *corev1.Pod
	ready, available, detached bool
	// returnable is set when a detached pod's ReplicaSet could take it back.
	returnable bool
	// held says why it may not be moved at all, and noSurge why it cannot be replaced first.
	held, noSurge string
	// gate is nil where no budget applies.
	gate *gate
	// The consents that apply to it.
	downtime, overrule bool
}

// gate is what a budget would say to an eviction.
type gate struct {
	budget  *policyv1.PodDisruptionBudget
	allowed int
	// unreadyMayGo is set when evicting an unready pod needs no allowance.
	unreadyMayGo bool
	// opening is set when the pods are there for an allowance that the status does not show yet.
	opening bool
}

type step struct {
	pod    *corev1.Pod
	action Action
}

func (s step) removes() bool { return s.action == Evicted || s.action == Deleted }

// wait is what keeps a pod where it is.
type wait struct {
	*candidate
	// floor is the floor that its leaving would break, or zero.
	floor int
	shut  bool
}

// decision tracks the counts as they will be once its steps are taken.
type decision struct {
	situation
	spent map[*gate]int
	steps []step
	waits []wait
}

// decide spends both of a workload's allowances: it evicts down to the floor, then detaches up to the ceiling.
func decide(s situation) ([]step, []wait) {
	d := decision{situation: s, spent: map[*gate]int{}}
	var staying []wait
	for i := range s.leaving {
		if w, gone := d.remove(&s.leaving[i]); !gone {
			staying = append(staying, w)
		}
	}
	for _, w := range staying {
		if !d.giveBack(w) && !d.detach(w.candidate) {
			d.waits = append(d.waits, w)
		}
	}
	return d.steps, d.waits
}

func (d *decision) remove(c *candidate) (w wait, gone bool) {
	w.candidate = c
	if c.held != "" || d.rolling && !c.detached {
		return w, false
	}
	left := d.available
	if c.available {
		left--
	}
	if floor := d.floorFor(c); c.ready && left < floor && !d.lifted(c, left) {
		w.floor = floor
	}
	action, free := Evicted, c.gate == nil || c.pod.Status.Phase == corev1.PodPending || !c.ready && c.gate.unreadyMayGo
	if !free && d.spent[c.gate] >= c.gate.allowed {
		action, w.shut = Deleted, !d.overruled(c)
	}
	if w.floor > 0 || w.shut {
		return w, false
	}
	if !free {
		d.spent[c.gate]++
	}
	d.available = left
	if c.detached {
		d.detached--
	} else {
		d.vacate(c)
	}
	d.steps = append(d.steps, step{c.pod, action})
	return w, true
}

// vacate notes that the controller has lost a pod and will make another.
func (d *decision) vacate(c *candidate) {
	d.owned--
	if c.available {
		d.ownedAvailable--
	}
}

// rounds estimates how many rounds of pod starts are still to begin.
func (s *situation) rounds() int {
	pending, atOnce := max(len(s.leaving)-s.detached, 0), max(max(s.ceiling-s.replicas, 0)+oneIf(s.surgeFloor < s.replicas), 1)
	return (pending + atOnce - 1) / atOnce
}

// mustSurge reports whether a pod is to be replaced first, now or once there is room.
func (s *situation) mustSurge(c *candidate) bool {
	return c.detached || c.noSurge == "" && (s.cramped == "" || !s.oldPodInTheWay && !s.noRoom)
}

func (s *situation) floorFor(c *candidate) int {
	if s.mustSurge(c) {
		return s.surgeFloor
	}
	return s.plainFloor
}

// settled reports whether every replacement that is waited for has come. Consent is used only then, so no more is lost than must be.
func (s *situation) settled() bool { return s.restored(s.ownedAvailable, s.baseline, s.noRoom) }

func (s *situation) lifted(c *candidate, left int) bool {
	return !s.mustSurge(c) && s.settled() && (c.downtime || left > 0 && s.noRoom && s.stranded > 0)
}

func (s *situation) overruled(c *candidate) bool {
	return c.overrule && !c.gate.opening && (!c.ready || s.settled() && (c.detached || !s.mustSurge(c)))
}

// giveBack undoes a detach whose replacement has no room. It also lets the ReplicaSet have a pod
// that a budget protects although the workload has been scaled to zero.
func (d *decision) giveBack(w wait) bool {
	unwanted := d.replicas == 0 && w.shut
	if !w.detached || !w.returnable || d.rolling || !unwanted && d.stranded+d.refused == 0 {
		return false
	}
	if d.stranded > 0 {
		d.stranded--
	} else if d.refused > 0 {
		d.refused--
	}
	d.steps = append(d.steps, step{w.pod, Returned})
	return true
}

func (d *decision) detach(c *candidate) bool {
	if c.detached || c.held != "" || c.noSurge != "" || d.cramped != "" || d.rolling || max(d.owned, d.wanted)+d.detached >= d.ceiling {
		return false
	}
	d.detached++
	d.vacate(c)
	d.steps = append(d.steps, step{c.pod, Detached})
	return true
}
