policies: [{name: checkout, rate: 1/m, scope: instance}]
