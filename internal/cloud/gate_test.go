package cloud

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestGateRefusesALongWaitAndSitsOutAShortOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var gate Gate
		began := time.Now()
		gate.Note(&http.Response{StatusCode: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"600"}}})
		err := gate.Wait(t.Context())
		assert.ErrorContains(t, err, "throttling")
		assert.False(t, Permanent(err))

		time.Sleep(9*time.Minute + time.Second)
		assert.NoError(t, gate.Wait(t.Context()))
		assert.Equal(t, 10*time.Minute, time.Since(began))
	})
}
