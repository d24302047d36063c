# Replicas on a PostgreSQL of your own. docs/reference/storage.md says how to set it up.
# If its certificate is from your provider's own CA, mount that file and add ?sslrootcert=FILE to the address.
# Build the Dockerfile, push it, and name the image below. Then:
#   kubectl create configmap gatehouse --from-file=gatehouse.yaml=YOUR_MANIFEST
#   kubectl create secret generic gatehouse --from-literal=GATEHOUSE_KEY="$(openssl rand -base64 32)" \
#     --from-literal=GATEHOUSE_STORE=postgres://gatehouse:PASSWORD@db.example.com/gatehouse
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gatehouse
spec:
  replicas: 2
  selector:
    matchLabels: {app: gatehouse}
  template:
    metadata:
      labels: {app: gatehouse}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would be GATEHOUSE_* variables
      terminationGracePeriodSeconds: 45 # the pause below, and 30 s for calls that are out
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: gatehouse
          image: registry.example.com/gatehouse:latest
          envFrom:
            - secretRef: {name: gatehouse}
          env:
            - {name: GATEHOUSE_PUBLIC_URL, value: "https://gatehouse.example.com"}
            - {name: GATEHOUSE_TRUSTED_PROXIES, value: 10.244.0.0/24} # where the ingress controller's pods are
            - {name: GATEHOUSE_METRICS_LISTEN, value: "0.0.0.0:9420"}
            - {name: GATEHOUSE_DATA, value: /data/gatehouse} # a folder that it makes, so that only it can read it
          ports:
            - {name: http, containerPort: 7420}
            - {name: metrics, containerPort: 9420}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            failureThreshold: 6
          lifecycle:
            preStop:
              sleep: {seconds: 5} # until the ingress has stopped sending here
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: project, mountPath: /project, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        - {name: project, configMap: {name: gatehouse}}
        - {name: data, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: gatehouse
spec:
  selector: {app: gatehouse}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gatehouse
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: gatehouse}
---
# Give the controller what ../nginx.conf gives nginx: no buffering, no retries of POST, and a read timeout over 5 minutes.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: gatehouse
spec:
  tls:
    - {hosts: [gatehouse.example.com], secretName: gatehouse-tls}
  rules:
    - host: gatehouse.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: gatehouse, port: {name: http}}
