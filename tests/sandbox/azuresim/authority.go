package azuresim

import (
	"net/http"
	"net/url"
)

func (c call) discoverAuthority() reply {
	issuer := c.origin() + "/" + tenant
	return ok(object{"issuer": issuer, "authorization_endpoint": issuer + "/oauth2/authorize", "token_endpoint": issuer + "/oauth2/token"})
}

func (c call) issueToken() reply {
	form, err := url.ParseQuery(string(c.body))
	if err != nil || form.Get("client_id") != clientID || form.Get("client_secret") != clientSecret {
		return reply{status: http.StatusUnauthorized, body: object{"error": "invalid_client", "error_description": "AADSTS7000215: Invalid client secret provided."}}
	}
	return ok(object{"token_type": "Bearer", "expires_in": 86400, "access_token": accessToken})
}
