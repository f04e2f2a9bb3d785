"""The paper's encoders and vector fields."""
