package azuresim

import (
	"math"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/time/rate"
)

// limits are Azure's documented token buckets. Each resource has its own.
var limits = map[string]struct{ burst, perMinute int }{
	"UpdateScaleSet": {12, 4},
	"DeallocateVMs":  {12, 4},
	"GetScaleSet":    {36, 12},
	"GetOperation":   {45, 15},
	"PutPool":        {20, 1},
}

// overLimit takes a token, or says how long it is until there is one.
func (c call) overLimit() time.Duration {
	limit, limited := limits[c.action]
	if !limited {
		return 0
	}
	key := c.action + " " + c.request.URL.Path
	refill := c.fleet.Options.Minute / time.Duration(limit.perMinute)
	if c.buckets[key] == nil {
		c.buckets[key] = rate.NewLimiter(rate.Every(refill), limit.burst)
	}
	if c.buckets[key].Allow() {
		return 0
	}
	c.Violate("%s passed its rate limit of %d, refilled by %d a minute", key, limit.burst, limit.perMinute)
	return refill
}

func tooManyRequests(wait time.Duration) reply {
	answer := failure(http.StatusTooManyRequests, "OperationNotAllowed", "The server rejected the request because too many requests have been received for this resource.")
	answer.header = http.Header{"Retry-After": {strconv.Itoa(int(math.Ceil(wait.Seconds())))}}
	return answer
}
