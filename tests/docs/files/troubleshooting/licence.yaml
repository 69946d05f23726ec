# The program kills its own worker the first time, which leaves the step's outcome unknown.
version: 1
appliances:
  router: {driver: script}
steps:
  - name: redeem
    run: ./redeem
