"""The course's VQA models on real photographs, for `vqalab experiment photos` and its lesson.

formats, collection → questions about image files, split by image
images, backbone, features → a grid of numbers for each image
vocabulary, dataset → both as the models take them
study, priors, answers → training and scoring
"""

PHOTOS = "photos"  # the experiment's name
BACKBONE = "facebook/dinov2-small"  # unless another is named
