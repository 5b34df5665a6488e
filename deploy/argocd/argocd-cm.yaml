# Teaches Argo CD the health and the defaults of Pinion's kinds. It is a patch for argocd-cm:
#   kubectl -n argocd patch configmap argocd-cm --type merge --patch-file argocd-cm.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.lifecycle.open-cluster-management.io_AddOnPin: &health |
    local status = obj.status
    if status == nil or status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "Waiting for pinion-hub to see this change"}
    end

    local conditions = {}
    for _, condition in ipairs(status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local function is(name, value)
      return conditions[name] ~= nil and conditions[name].status == value
    end
    local function verdict(health, condition)
      local message = condition.reason
      if condition.message ~= nil and condition.message ~= "" then
        message = message .. ": " .. condition.message
      end
      return {status = health, message = message}
    end

    local ready = conditions.Ready
    if ready == nil then
      return {status = "Progressing", message = "Waiting for pinion-hub to report"}
    end

    -- A catalog's Ready sums up its pins. Judged by that, it would hold back
    -- the sync wave with the pin that mends the fleet.
    if obj.kind == "AddOnCatalog" then
      for _, name in ipairs({"DiscoveryReady", "AutoUpgradeReady"}) do
        if is(name, "False") then
          return verdict("Degraded", conditions[name])
        end
      end
      return verdict("Healthy", ready)
    end

    local planned = {
      NotBefore = true, OutsideWindow = true, Excluded = true,
      Scheduled = true, Paused = true, WaitingForApproval = true, WaitingForMerge = true,
    }
    if ready.status == "True" then
      return verdict("Healthy", ready)
    elseif planned[ready.reason] then
      return verdict("Suspended", ready)
    elseif status.state == "Failed" then
      return verdict("Degraded", ready)
    elseif is("Reconciling", "True") or ready.reason == "NotReported" then
      return verdict("Progressing", ready)
    end
    -- Stalled, unhealthy, drifted or silent. Unknown would outrank, and so
    -- hide, the application's other degraded pins.
    return verdict("Degraded", ready)
  resource.customizations.health.lifecycle.open-cluster-management.io_AddOnRelease: *health
  resource.customizations.health.lifecycle.open-cluster-management.io_AddOnCatalog: *health
  resource.customizations.health.lifecycle.open-cluster-management.io_AddOnProfile: *health
  resource.customizations.health.lifecycle.open-cluster-management.io_AddOnRollout: *health
  resource.customizations.health.lifecycle.open-cluster-management.io_MaintenanceSchedule: *health
  resource.customizations.health.lifecycle.open-cluster-management.io_EventSink: *health
  # A list is compared whole, so a default in one of its items would be a difference.
  resource.customizations.ignoreDifferences.lifecycle.open-cluster-management.io_AddOnPin: |
    jqPathExpressions:
    - .spec.valuesFrom[]? | select(.key == "values.yaml") | .key
  resource.customizations.ignoreDifferences.lifecycle.open-cluster-management.io_AddOnRelease: |
    jqPathExpressions:
    - .spec.configs[]? | select(.group == "addon.open-cluster-management.io") | .group
  resource.customizations.ignoreDifferences.lifecycle.open-cluster-management.io_AddOnProfile: |
    jqPathExpressions:
    - .spec.addOns[]?.secrets[]? | select(.key == "values.yaml") | .key
    - .spec.addOns[]?.overrides[]?.secrets[]? | select(.key == "values.yaml") | .key
