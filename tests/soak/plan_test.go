package soak

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/ebb-project/ebb/tests/sandbox/fleet"
	"github.com/ebb-project/ebb/tests/soak/check"
)

// harm is what happens when ebb makes a chosen request.
type harm string

const (
	killBefore      harm = "kill-before"
	killAfter       harm = "kill-after"
	loseReply       harm = "lose-reply"
	throttle        harm = "throttle"
	restartAPI      harm = "restart-apiserver"
	restartTemporal harm = "restart-temporal"
	// landPod binds a pod to a node that has just passed verification.
	landPod harm = "land-pod"
)

// server is who gets a request.
type server string

const (
	kubernetes server = "kubernetes"
	aws        server = "aws"
	azure      server = "azure"
)

// site is a request: one with this action, after skip others.
type site struct {
	server server
	action string
	skip   int
}

// job is one command. The jobs of a round follow each other on the pools web, of six machines, and spare, of none.
type job struct {
	name       string
	args       []string
	state      string
	web, spare check.Size
	// sites are its side effects. Those that a shrink and a parking share are divided between them.
	sites []site
}

var (
	rollback = &job{
		name: "rollback", args: []string{"web", "--to=4", "--mode=delete"}, state: "cancelled", web: check.Size{Running: 6},
		sites: sitesOf(kubernetes, "reattach", "uncordon", "unlock"),
	}
	shrink = &job{
		name: "shrink", args: []string{"web", "--to=4", "--mode=delete"}, state: "succeeded", web: check.Size{Running: 4},
		sites: slices.Concat(
			sitesOf(kubernetes, "lock", "cordon", "record-pods", "lock-workload", "detach", "evict"),
			sitesOf(aws, "delete", "delete"), sitesOf(azure, "delete")),
	}
	park = &job{
		name: "park", args: []string{"web", "--to=2", "--mode=deallocate"}, state: "succeeded", web: check.Size{Running: 2, Parked: 2},
		sites: slices.Concat(
			sitesOf(kubernetes, "renew", "unlock-workload", "exclude", "remember", "delete-node", "delete-ghost-pod"),
			sitesOf(aws, "EnterStandby", "stop"), sitesOf(azure, "stop")),
	}
	resume = &job{
		name: "resume", args: []string{"web", "--to=4"}, state: "succeeded", web: check.Size{Running: 4},
		sites: slices.Concat(
			sitesOf(kubernetes, "relabel", "event", "remember", "unlock"),
			sitesOf(aws, "start", "ExitStandby"), sitesOf(azure, "write")),
	}
	// fallback finds room for one more machine in web. The count is raised, withdrawn, and raised in spare.
	fallback = &job{
		name: "fallback", args: []string{"web", "spare", "--to=6"}, state: "succeeded", web: check.Size{Running: 5}, spare: check.Size{Running: 1},
		sites: slices.Concat(
			sitesOf(aws, "resize", "SetInstanceProtection", "resize", "SetInstanceProtection", "resize"),
			sitesOf(azure, "resize", "delete", "resize")),
	}
)

// sitesOf takes a repeated action to mean its next request.
func sitesOf(to server, actions ...string) (sites []site) {
	seen := map[string]int{}
	for _, action := range actions {
		sites = append(sites, site{to, action, seen[action]})
		seen[action]++
	}
	return sites
}

// trial is one faulted operation.
type trial struct {
	job  *job
	harm harm
	site site
}

func (t trial) String() string {
	return fmt.Sprintf("%s, %s at %s %s #%d", t.job.name, t.harm, t.site.server, t.site.action, t.site.skip+1)
}

// platform is a kind of pool.
type platform struct {
	name  string
	cloud server
	spec  fleet.GroupSpec
}

var (
	asg       = platform{"asg", aws, fleet.GroupSpec{}}
	aks       = platform{"aks", azure, fleet.GroupSpec{Flavour: fleet.AKS, Deallocates: true}}
	platforms = map[server][]platform{
		aws:   {asg, {"eks", aws, fleet.GroupSpec{Flavour: fleet.EKS}}},
		azure: {aks, {"uniform", azure, fleet.GroupSpec{}}, {"flexible", azure, fleet.GroupSpec{Flavour: fleet.Flexible}}},
	}
)

// round is a chain of trials on one cluster.
type round struct {
	platform platform
	trials   []trial
}

// deck shuffles every way of faulting a job at one server. Restarts are dear, so each gets one site, picked at random.
func deck(random *rand.Rand, j *job, at server) (trials []trial) {
	sites := slices.DeleteFunc(slices.Clone(j.sites), func(s site) bool { return s.server != at })
	if len(sites) == 0 {
		return nil
	}
	for _, s := range sites {
		for _, h := range []harm{killBefore, killAfter, loseReply, throttle} {
			trials = append(trials, trial{j, h, s})
		}
		if s.action == "exclude" {
			trials = append(trials, trial{j, landPod, s})
		}
	}
	trials = append(trials,
		trial{j, throttle, site{at, "read", random.IntN(4)}},
		trial{j, restartAPI, pick(random, sites)},
		trial{j, restartTemporal, pick(random, sites)})
	random.Shuffle(len(trials), func(a, b int) { trials[a], trials[b] = trials[b], trials[a] })
	return trials
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

// deal makes rounds, on each cloud in turn, until every deck is used up and there are at least so many trials.
func deal(seed uint64, atLeast int) (rounds []round) {
	random := rand.New(rand.NewPCG(seed, 0))
	jobs := []*job{rollback, shrink, park, resume, fallback}
	decks, undealt := map[*job]map[server][]trial{}, 0
	for _, j := range jobs {
		decks[j] = map[server][]trial{}
		for _, at := range []server{kubernetes, aws, azure} {
			decks[j][at] = deck(random, j, at)
			undealt += len(decks[j][at])
		}
	}
	for dealt := 0; undealt > 0 || dealt < atLeast; {
		cloud := []server{aws, azure}[len(rounds)%2]
		r := round{platform: pick(random, platforms[cloud])}
		for _, j := range jobs {
			from := cloud
			if len(decks[j][cloud]) == 0 {
				from = kubernetes
			}
			if left := decks[j][from]; len(left) > 0 {
				r.trials, decks[j][from] = append(r.trials, left[0]), left[1:]
				undealt--
			} else if j != rollback {
				// The next job needs this one done, so it meets a cloud fault for a second time.
				r.trials = append(r.trials, deck(random, j, cloud)[0])
			}
		}
		rounds, dealt = append(rounds, r), dealt+len(r.trials)
	}
	random.Shuffle(len(rounds), func(a, b int) { rounds[a], rounds[b] = rounds[b], rounds[a] })
	return rounds
}
