package forge

import (
	"net/url"
	"path"
	"strings"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/gitops/repository"
	"github.com/pinion-fleet/pinion/internal/gitops/giturl"
)

// apiPaths is where a forge that someone runs for themselves serves its API.
var apiPaths = map[v1alpha1.Forge]string{
	v1alpha1.ForgeGitHub: "/api/v3",
	v1alpha1.ForgeGitLab: "/api/v4",
	v1alpha1.ForgeGitea:  "/api/v1",
}

// webHosts has the hosts that serve SSH on port 443, and no API.
var webHosts = map[string]string{"ssh.github.com": "github.com", "altssh.gitlab.com": "gitlab.com"}

// location is a repository as an API names it.
type location struct {
	api *url.URL
	// project is owner/name, with GitLab's subgroups in between.
	project string
}

func (l location) owner() string { return path.Dir(l.project) }
func (l location) name() string  { return path.Base(l.project) }

// locate takes an apiURL with or without the API's own path.
func locate(kind v1alpha1.Forge, remote giturl.URL, apiURL string) (location, error) {
	apiPath, known := apiPaths[kind]
	if !known {
		return location{}, repository.Errorf(v1alpha1.ReasonInvalidRepository, "The forge %q is not known. Use %s, %s or %s.", kind, v1alpha1.ForgeGitHub, v1alpha1.ForgeGitLab, v1alpha1.ForgeGitea)
	}
	parts := strings.Split(strings.TrimSuffix(strings.Trim(remote.Path, "/"), ".git"), "/")
	if len(parts) < 2 {
		return location{}, repository.Errorf(v1alpha1.ReasonInvalidRepository, "%s does not end in OWNER/REPOSITORY. Give the URL that %s shows for cloning.", remote, kind)
	}
	web := remote.Scheme == giturl.HTTPS || remote.Scheme == giturl.HTTP
	root := &url.URL{Scheme: string(remote.Scheme), Host: remote.Authority()}
	if !web {
		root = &url.URL{Scheme: "https", Host: giturl.URL{Host: remote.Host}.Authority()}
	}
	if kind != v1alpha1.ForgeGitLab {
		// What comes before the owner is the folder that the forge is served from.
		if web && len(parts) > 2 {
			root.Path = "/" + path.Join(parts[:len(parts)-2]...)
		}
		parts = parts[len(parts)-2:]
	}
	if host, ok := webHosts[root.Host]; ok {
		root.Host = host
	}
	if apiURL != "" {
		err := giturl.CheckAPI(apiURL)
		if err == nil {
			root, err = url.Parse(strings.TrimSpace(apiURL))
		}
		if err != nil {
			return location{}, repository.Errorf(v1alpha1.ReasonInvalidRepository, "The forge's API cannot be used: %v.", err)
		}
		root.Path = strings.TrimSuffix(strings.TrimRight(root.Path, "/"), apiPath)
	}
	project := strings.Join(parts, "/")
	if kind == v1alpha1.ForgeGitLab && web && root.Path != "" {
		project = strings.TrimPrefix(project, root.Path[1:]+"/")
	}
	// GitHub's hosted services have a host for the API instead of a path.
	if host := strings.TrimPrefix(root.Host, "api."); kind == v1alpha1.ForgeGitHub && (host == "github.com" || strings.HasSuffix(host, ".ghe.com")) {
		root.Host, apiPath = "api."+host, ""
	}
	root.Path += apiPath
	return location{root, project}, nil
}
