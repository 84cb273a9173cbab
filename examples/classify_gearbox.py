"""Train on a simulated gearbox, compile for Willow and run on its noisy virtual machine."""

import qrbm_compile as qrbm

signals, labels = qrbm.simulate_gearbox(per_condition=60, seed=0)
features = qrbm.BandEnergies(8).fit_transform(signals)
train, test = slice(0, -12), slice(-12, None)

classifier = qrbm.QRBMClassifier(random_state=0).fit(features[train], labels[train])
model = qrbm.Model.of(classifier)

program = qrbm.compile(model.network, target="willow_pink")
print(program.report())

result = qrbm.run(program, model.inputs(features[test]), backend="qvm", shots=1000, seed=0)
predictions = model.winners(result.probabilities)
print(f"\nExact accuracy: {classifier.score(features[test], labels[test]):.0%}")
print(f"With Willow's noise: {(predictions == labels[test]).mean():.0%}")
