package gittest

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// gitHub is the REST API of GitHub Enterprise Server.
type gitHub struct{ *Forge }

func (gitHub) path() string             { return "/api/v3" }
func (gitHub) page(number int64) string { return fmt.Sprintf("/pull/%d", number) }

func (g gitHub) admit(w http.ResponseWriter, r *http.Request) bool {
	switch given := r.Header.Get("Authorization"); {
	case given != "Bearer "+g.server.Token && given != "token "+g.server.Token:
		reply(w, http.StatusUnauthorized, object{"message": "Bad credentials"})
	case g.limit > 0:
		w.Header().Set("X-RateLimit-Limit", "5000")
		w.Header().Set("X-RateLimit-Remaining", "0")
		w.Header().Set("X-RateLimit-Reset", strconv.FormatInt(time.Now().Add(g.limit).Unix(), 10))
		reply(w, http.StatusForbidden, object{"message": "API rate limit exceeded"})
	default:
		return true
	}
	return false
}

func (g gitHub) routes(mux *http.ServeMux) {
	const pulls = "/repos/" + Owner + "/" + Name + "/pulls"
	mux.HandleFunc("GET "+pulls, g.search)
	mux.HandleFunc("POST "+pulls, g.create)
	mux.HandleFunc("GET "+pulls+"/{number}", g.one)
	mux.HandleFunc("PATCH "+pulls+"/{number}", g.one)
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusNotFound, object{"message": "Not Found"})
	})
}

// summary is a request in a list, which has merged_at but not merged.
func (gitHub) summary(request Request) object {
	return object{
		"id": 9000 + request.Number, "number": request.Number, "html_url": request.URL, "title": request.Title, "body": request.Body,
		"state": openOrClosed(request), "merged_at": mergedAt(request),
		"head": object{"label": Owner + ":" + request.Head, "ref": request.Head, "repo": object{"id": request.headRepository()}},
		"base": object{"label": Owner + ":" + request.Base, "ref": request.Base, "repo": object{"id": repositoryID}},
	}
}

func (g gitHub) full(request Request) object {
	full := g.summary(request)
	full["merged"] = request.State == v1alpha1.PullRequestMerged
	return full
}

func (g gitHub) search(w http.ResponseWriter, r *http.Request) {
	state := cmp.Or(r.FormValue("state"), "open")
	owner, head, filtered := strings.Cut(r.FormValue("head"), ":")
	items, _ := g.list(w, r, paging{"per_page", 30, 100}, func(request Request) bool {
		return (state == "all" || state == openOrClosed(request)) && (!filtered || (owner == Owner && head == request.Head))
	}, g.summary)
	reply(w, http.StatusOK, items)
}

func (gitHub) invalid(w http.ResponseWriter, detail object) {
	detail["resource"] = "PullRequest"
	reply(w, http.StatusUnprocessableEntity, object{"message": "Validation Failed", "errors": []object{detail}})
}

func (g gitHub) create(w http.ResponseWriter, r *http.Request) {
	var in struct{ Head, Base, Title, Body string }
	switch {
	case !decode(w, r, &in):
	case in.Title == "":
		g.invalid(w, object{"field": "title", "code": "missing_field"})
	case utf8.RuneCountInString(in.Body) > 65536:
		g.invalid(w, object{"field": "body", "code": "custom", "message": "body is too long"})
	case g.server.Head(in.Head) == "":
		g.invalid(w, object{"field": "head", "code": "invalid"})
	case g.server.Head(in.Base) == "":
		g.invalid(w, object{"field": "base", "code": "invalid"})
	case g.duplicate(in.Head, in.Base) != nil:
		g.invalid(w, object{"code": "custom", "message": "A pull request already exists for " + Owner + ":" + in.Head + "."})
	default:
		reply(w, http.StatusCreated, g.full(g.add(Request{Head: in.Head, Base: in.Base, Title: in.Title, Body: in.Body})))
	}
}

func (g gitHub) one(w http.ResponseWriter, r *http.Request) {
	request := g.numbered(r.PathValue("number"))
	var in struct{ State string }
	switch {
	case request == nil:
		reply(w, http.StatusNotFound, object{"message": "Not Found"})
	case r.Method == http.MethodPatch && !decode(w, r, &in):
	default:
		if in.State == "closed" && request.State == v1alpha1.PullRequestOpen {
			request.State = v1alpha1.PullRequestClosed
		}
		reply(w, http.StatusOK, g.full(*request))
	}
}
