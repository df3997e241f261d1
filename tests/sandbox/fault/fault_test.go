package fault_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ebb-project/ebb/tests/sandbox/fault"
)

type rig struct {
	*fault.Injector
	server  *httptest.Server
	applied atomic.Int64
}

func start(t *testing.T) *rig {
	r := &rig{Injector: fault.New()}
	r.server = httptest.NewServer(r.Wrap(
		http.HandlerFunc(func(http.ResponseWriter, *http.Request) { r.applied.Add(1) }),
		fault.Dialect{Name: func(r *http.Request) fault.Request {
			return fault.Request{Action: "Remove", Class: fault.Delete, LaterPage: r.URL.Path == "/2"}
		}}))
	t.Cleanup(r.server.Close)
	return r
}

// send returns the reply's status, or 0 if there was none.
func (r *rig) send(ctx context.Context, path string) int {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.server.URL+path, strings.NewReader("body"))
	if err != nil {
		panic(err)
	}
	response, err := r.server.Client().Do(request)
	if err != nil {
		return 0
	}
	_ = response.Body.Close()
	return response.StatusCode
}

func TestRulesHitOnlyTheRequestsThatTheyName(t *testing.T) {
	for name, test := range map[string]struct {
		rule             fault.Rule
		statuses         []int
		applied, ignored int
	}{
		"skip and count": {fault.Rule{Action: "Remove", Kind: fault.Fail, Skip: 1, Count: 1}, []int{200, 500, 200}, 2, 0},
		"another class":  {fault.Rule{Action: "read", Kind: fault.Deny}, []int{200, 200, 200}, 3, 0},
		"denied":         {fault.Rule{Action: "write", Kind: fault.Deny}, []int{403, 403, 403}, 0, 0},
		"later page":     {fault.Rule{Action: "*", Kind: fault.FailPage}, []int{200, 200, 500}, 2, 0},
		"lost reply":     {fault.Rule{Action: "delete", Kind: fault.LoseReply, Count: 1}, []int{0, 200, 200}, 3, 0},
		"throttled":      {fault.Rule{Action: "*", Kind: fault.Throttle, Count: 1, RetryAfter: time.Hour}, []int{429, 200, 200}, 2, 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t)
			r.Add(test.rule)
			require.Equal(t, test.statuses, []int{r.send(t.Context(), "/"), r.send(t.Context(), "/"), r.send(t.Context(), "/2")})
			require.EqualValues(t, test.applied, r.applied.Load())
			require.Len(t, r.Ignored(), test.ignored)
		})
	}
}

func TestAHeldRequestGoesOnAtRelease(t *testing.T) {
	for kind, applied := range map[fault.Kind]int64{fault.HoldBefore: 0, fault.HoldAfter: 1} {
		r := start(t)
		trap := r.Add(fault.Rule{Action: "*", Kind: kind})
		status := make(chan int)
		go func() { status <- r.send(t.Context(), "/") }()
		<-trap.Reached()
		require.Equal(t, applied, r.applied.Load(), kind)
		trap.Release()
		require.Equal(t, http.StatusOK, <-status, kind)
		require.EqualValues(t, 1, r.applied.Load(), kind)
	}
}

func TestAHeldRequestDiesWithItsCaller(t *testing.T) {
	r := start(t)
	trap := r.Add(fault.Rule{Action: "*", Kind: fault.HoldBefore})
	ctx, kill := context.WithCancel(t.Context())
	go func() { <-trap.Reached(); kill() }()
	require.Zero(t, r.send(ctx, "/"))
	r.server.Close()
	require.Zero(t, r.applied.Load())
}
