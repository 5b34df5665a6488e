package hubclient

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

const (
	// nodesTimeout is how long an agent may take over one page of nodes.
	nodesTimeout = time.Minute
	// nodesPoll is the pause between looks for its answer.
	nodesPoll = 200 * time.Millisecond
)

// Nodes asks a cluster's agent for its nodes. The hub holds one page of them at a time, and none afterwards.
func (c *Client) Nodes(ctx context.Context, cluster string) ([]v1alpha1.NodeReport, error) {
	nodes := []v1alpha1.NodeReport{}
	for query := (v1alpha1.NodeQuery{}); ; {
		page, err := c.nodePage(ctx, cluster, query)
		if err != nil {
			return nil, fmt.Errorf("asking %s for its nodes: %w", cluster, err)
		}
		nodes = append(nodes, page.Items...)
		if !page.More || len(page.Items) == 0 {
			return nodes, nil
		}
		last := page.Items[len(page.Items)-1].Name
		if last <= query.After {
			return nil, fmt.Errorf("the agent of %s gave the same nodes twice: see its log", cluster)
		}
		query.After = last
	}
}

func (c *Client) nodePage(ctx context.Context, cluster string, query v1alpha1.NodeQuery) (*v1alpha1.NodePage, error) {
	id := uuid.NewUUID()
	order := &v1alpha1.AddOnOrder{
		ObjectMeta: metav1.ObjectMeta{Namespace: cluster, Name: v1alpha1.AgentName + ".nodes-" + string(id)},
		Spec: v1alpha1.AddOnOrderSpec{
			Protocol: v1alpha1.NodesProtocol, Action: v1alpha1.ActionCheck, ListNodes: &query, Attempt: v1alpha1.AttemptID(id),
			// Every order must have these.
			Target: "nodes", TimeoutSeconds: int32(nodesTimeout / time.Second), OnFailure: v1alpha1.FailureHold,
		},
	}
	if err := c.Create(ctx, order); apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("that takes the right to create AddOnOrders, which pinion:fleet-admin has: %w", err)
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = c.Delete(context.WithoutCancel(ctx), order) }() // if this fails, the hub deletes it later
	waiting, cancel := context.WithTimeout(ctx, nodesTimeout)
	defer cancel()
	err := wait.PollUntilContextCancel(waiting, nodesPoll, false, func(context.Context) (bool, error) {
		err := c.Get(ctx, client.ObjectKeyFromObject(order), order)
		return order.Status.Checked != nil || order.Status.Waiting != nil, err
	})
	switch status := &order.Status; {
	case status.Checked != nil && status.Checked.Nodes != nil:
		return status.Checked.Nodes, nil
	case status.Waiting != nil && status.Waiting.Reason != v1alpha1.ReasonAgentTooOld:
		return nil, errors.New(status.Waiting.Message)
	case err == nil:
		return nil, fmt.Errorf("its agent is too old to list them: upgrade %s there first", v1alpha1.AgentName)
	case waiting.Err() != nil && ctx.Err() == nil:
		return nil, fmt.Errorf("its agent did not answer within a minute: see pinion info %s", cluster)
	default:
		return nil, err
	}
}
