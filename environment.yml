name: scenemill
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - detectron2=0.6=cpu*
  - pytorch=2.10=cpu*
  - torchvision
  - spacy
  - spacy-model-en_core_web_sm
  - h5py
  - pyarrow
  - dask-core
  - distributed
  - pydantic
  - typer
  - rich
  - setuptools<82
  - safetensors
  - huggingface_hub
  - msgspec
  - pip
