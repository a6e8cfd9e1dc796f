# Both read whole folders, not only the staged files: manifests are each other's facts, and a base
# is only safe to edit with its overlays in view.
- id: trimtab-check
  name: trimtab check
  description: Fails on Kubernetes manifests that would be accepted and then never work.
  entry: trimtab check
  args: [.]
  language: python
  files: \.(ya?ml|json)$
  pass_filenames: false

- id: trimtab-fix
  name: trimtab fix
  description: Makes Trimtab's changes in Kubernetes manifests.
  entry: trimtab fix
  args: [.]
  language: python
  files: \.(ya?ml|json)$
  pass_filenames: false
