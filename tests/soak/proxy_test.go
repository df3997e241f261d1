package soak

import (
	"bytes"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/ebb-project/ebb/tests/sandbox"
	"github.com/ebb-project/ebb/tests/sandbox/fault"
)

// proxy stands between ebb and the API server, so that Kubernetes requests can go wrong as cloud calls do.
type proxy struct {
	faults     *fault.Injector
	kubeconfig string
	// down cuts every new request.
	down atomic.Bool
	// workloadLeases holds the names of the Leases that lock a workload and not a pool.
	workloadLeases sync.Map
}

func startProxy(t *testing.T, cluster *sandbox.Cluster) *proxy {
	target, err := url.Parse(cluster.Config.Host)
	require.NoError(t, err)
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(cluster.Config))
	require.NoError(t, err)
	quiet := log.New(io.Discard, "", 0)
	p := &proxy{faults: fault.New(), kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}
	faulty := p.faults.Wrap(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: transport, ErrorLog: quiet,
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}, fault.Dialect{Name: p.describe})
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if p.down.Load() {
			panic(http.ErrAbortHandler)
		}
		faulty.ServeHTTP(w, r)
	}))
	server.Config.ErrorLog = quiet
	server.StartTLS()
	t.Cleanup(server.Close)

	config, err := clientcmd.LoadFromFile(cluster.Kubeconfig)
	require.NoError(t, err)
	for _, entry := range config.Clusters {
		entry.Server = server.URL
		entry.CertificateAuthorityData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	}
	require.NoError(t, clientcmd.WriteToFile(*config, p.kubeconfig))
	return p
}

// writes name each kind of Kubernetes write by its request line and a piece of its body. The first match counts.
var writes = []struct {
	action  string
	request *regexp.Regexp
	body    string
}{
	{"lock-workload", regexp.MustCompile(`^(POST|PUT) .*/leases`), "workload "},
	{"lock", regexp.MustCompile(`^POST .*/leases$`), ""},
	{"renew", regexp.MustCompile(`^PUT .*/leases/`), ""},
	{"unlock", regexp.MustCompile(`^DELETE .*/leases/`), ""},
	{"cordon", patchNode, `"unschedulable":true`},
	{"uncordon", patchNode, `"unschedulable":null`},
	{"exclude", patchNode, "exclude-from-external-load-balancers"},
	{"record-pods", patchNode, "ebb/moving"},
	{"relabel", patchNode, ownLabel},
	{"detach", regexp.MustCompile(`^PATCH .*/pods/`), `"pod-template-hash":null`},
	{"reattach", regexp.MustCompile(`^PATCH .*/pods/`), ""},
	{"evict", regexp.MustCompile(`^POST .*/eviction$`), ""},
	{"remember", regexp.MustCompile(`^(POST|PUT) .*/configmaps`), ""},
	{"delete-node", regexp.MustCompile(`^DELETE .*/nodes/`), ""},
	{"delete-ghost-pod", regexp.MustCompile(`^DELETE .*/pods/`), ""},
	{"event", regexp.MustCompile(`^POST .*/events$`), ""},
}

var (
	patchNode = regexp.MustCompile(`^PATCH .*/nodes/`)
	leaseName = regexp.MustCompile(`ebb-lock-[0-9a-f]{20}`)
)

func (p *proxy) describe(r *http.Request) fault.Request {
	if r.Method == http.MethodGet || strings.HasSuffix(r.URL.Path, "reviews") {
		return fault.Request{Action: string(fault.Read), Class: fault.Read, Detail: r.URL.Path}
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	request := fault.Request{Action: r.Method, Class: fault.Other, Detail: r.URL.Path}
	for _, write := range writes {
		if write.request.MatchString(r.Method+" "+r.URL.Path) && bytes.Contains(body, []byte(write.body)) {
			request.Action = write.action
			break
		}
	}
	if request.Action == "lock-workload" {
		p.workloadLeases.Store(string(leaseName.Find(body)), true)
	}
	if _, ofWorkload := p.workloadLeases.Load(path.Base(r.URL.Path)); ofWorkload && request.Action == "unlock" {
		request.Action = "unlock-workload"
	}
	return request
}
