kind: Library
description: Whether the labels that a selector wants miss those of some object by a slip.
functions:
  namesAnApp(key): key in ['app', 'name', 'k8s-app', 'app.kubernetes.io/name']
  unmetKeys(wanted, labels): wanted.filter(key, !(key in labels) || labels[key] != wanted[key])
  # These are the labels that a wanted one was probably meant for. Such a label has nearly the
  # wanted value, or has that value under nearly the key or another name for it.
  keysMeantBy(key, value, labels): >-
    key in labels ? (isMisspelling(value, labels[key]) ? [key] : []) : labels.filter(own,
      labels[own] == value && (isMisspelling(own, key) || namesAnApp(own) && namesAnApp(key)))
  missesBySlip(wanted, labels): >-
    unmetKeys(wanted, labels) != [] && unmetKeys(wanted, labels).all(key,
      keysMeantBy(key, wanted[key], labels).exists(own, own == key || !(own in wanted)))
  # A value that is null is a placeholder, and is left out.
  showLabels(labels, keys): keys.map(key, labels[key] != null, key + '=' + labels[key]).join(',')
